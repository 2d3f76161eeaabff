from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field, field_validator

from runtime.document import limits
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text
from runtime.steps.waiting import Question

NOTIFY = "notify"
GROUP_PREFIX = "group:"
# The first message of the notify flow.
NOTICE_SCHEMA: JsonObject = {
    "properties": {
        "url": {"type": "string"},
        "title": {"type": "string"},
        "details": {},
        "approvers": {"type": "array", "items": {"type": "string"}},
        "expiresAt": {"type": "string"},
    },
    "required": ["url", "title", "details", "approvers", "expiresAt"],
}


class ApprovalSettings(Settings):
    title: Text = Field(
        min_length=1,
        title="Title",
        description="What the approver is asked to agree to.",
        examples=["Refund {{ args.amount }} for order {{ args.id }}"],
    )
    details: Json = Field(None, title="Details", description="What the approver needs to know, beyond the arguments.")
    approvers: Annotated[list[str], Hint.TAGS] = Field(
        title="Approvers",
        description="Usernames, or group: and a group's name. Any one of them decides, but never the caller.",
        examples=[["group:managers"]],
    )
    expires_in_seconds: int = Field(7 * 86_400, ge=1, le=limits.WAITING_SECONDS, title="Expires in (seconds)")

    @field_validator("approvers")
    @classmethod
    def _names_somebody(cls, approvers: list[str]) -> list[str]:
        named = [name.strip() for name in approvers if name.strip().removeprefix(GROUP_PREFIX)]
        if not named:
            raise ValueError("Name at least one person or group, such as group:managers.")
        return named


class Approval(StepType):
    type = "approval"
    label = "Approval"
    description = "Waits until someone other than the caller has agreed."
    keywords = ("approve", "manager", "review", "sign off", "human", "person", "permission", "four eyes", "inbox")
    output = (
        "`by`, `at` and `comment`. It fails with `rejected`, `expired` or `cannot_ask`. The first message of "
        "`notify` has `url`, `title`, `details`, `approvers` and `expiresAt`."
    )
    output_keys = {"by": "string", "at": "string", "comment": "string"}
    group = "Logic"
    settings = ApprovalSettings
    starter = {"title": "Approve this call"}
    icon = "user-check"
    colour = "amber"
    waits_for_person = True
    flows = (NOTIFY,)
    runs_flows_once = True

    async def run(self, settings: ApprovalSettings, context: StepContext) -> JsonObject:
        title, details, approvers = settings.title, settings.details, settings.approvers
        question = Question("approval", title, settings.expires_in_seconds, None, details, tuple(approvers))
        url, expires_at = await context.put_question(question)
        notice = {"url": url, "title": title, "details": details, "approvers": approvers}
        await context.branch().run(NOTIFY, notice | {"expiresAt": _time_text(expires_at)})
        answer = await context.answer()
        if answer.outcome == "expired":
            raise StepError("expired", "Nobody approved this in time.")
        if answer.outcome == "undecidable":
            raise nobody_can_approve(answer.comment)
        decision = {"by": answer.by, "at": _time_text(answer.at), "comment": answer.comment}
        if answer.outcome == "declined":
            reason = f": {answer.comment}" if answer.comment else "."
            raise StepError("rejected", f"{answer.by} rejected this{reason}", decision)
        return decision

    def summary(self, settings: JsonObject) -> str:
        return as_text(settings.get("title", ""))


def nobody_can_approve(cause: str) -> StepError:
    return StepError("cannot_ask", f"Nobody can approve this. {cause}")


def _time_text(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
