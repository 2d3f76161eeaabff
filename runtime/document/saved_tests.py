"""The keys of a tool's saved tests. `docs/saved-tests.md` describes them."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.document.part import Part

NAME_LENGTH = 128
# Between a Call Subflow step's name and that of a step in its subflow.
INTO = "/"


def moment_in(text: str) -> datetime:
    """A time with no zone is in UTC."""
    moment = datetime.fromisoformat(text.strip().upper())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _a_time(text: str) -> str:
    try:
        if 1970 <= moment_in(text).year < 9000:
            return text
    except ValueError:
        pass
    raise ValueError("Write a time from 1970 on, such as 2026-01-31T09:30:00Z.")


def _a_name(text: str) -> str:
    if not (text.strip() and len(text) <= NAME_LENGTH and min(text) >= " "):
        raise ValueError(f"A test's name is one line of 1 to {NAME_LENGTH} characters.")
    return text


class SavedCaller(Part):
    id: str = Field("", description="The value of caller.id. Left out, it is made from claims or consumer.")
    consumer: str | None = Field(None, description="The name of the caller's key.")
    claims: JsonObject = {}
    scopes: list[str] | None = None
    gateway: Literal["external", "internal"] = "external"
    headers: dict[str, str] = {}


class SavedResult(Part):
    is_error: bool = False
    text: str | None = Field(None, description="Short for content that is one text block.")
    content: list[JsonObject] | None = None
    structured_content: Json = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.text is not None and self.content is not None:
            raise ValueError("Give text or content, and not both.")
        return self


class RecordedError(Part):
    code: str
    message: str = ""
    details: JsonObject = {}


class RecordedAnswer(Part):
    outcome: Literal["accepted", "declined", "expired", "unanswered"] = Field(
        description="For an Approval, accepted means approved, and declined means rejected."
    )
    fields: JsonObject = Field({}, description="Of an Ask's form.")
    by: str = Field("approver", description="Who decided an Approval.")
    comment: str = ""


class Recording(Part):
    step: str = Field(description="Its name. In a subflow, the Call Subflow step's name, a slash and its own.")
    turns: dict[str, Annotated[int, Field(ge=0)]] = Field(
        {}, description="By the name of a For Each, Loop or Retry around it: which item, pass or attempt, from 0."
    )
    request: JsonObject | None = Field(
        None, description="What the step sent. The test fails if it sends anything else. *** stands for any text."
    )
    answers_before: int = Field(
        0, ge=0, description="How many Asks and Approvals were answered before this write. With fewer, the test fails."
    )
    pinned: bool = Field(False, description="The output came from a pin, so the step itself is not tested.")
    after_ms: float = Field(
        0, ge=0, le=limits.WAITING_SECONDS * 1000, description="How long it takes on the test's clock."
    )
    answer: RecordedAnswer | None = Field(
        None, description="What the person answers an Ask or an Approval. The test fails if the step does not ask."
    )
    output: Json = None
    decimals: list[str] | None = Field(
        None, description="Which texts of the output are decimals, as JSON Pointers in which * is every item of a list."
    )
    error: RecordedError | None = None
    reply: SavedResult | None = Field(None, description="The step ends the call with this result.")
    unfinished: bool = Field(False, description="The step goes on until it is cancelled or the call times out.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        outcomes = ("output" in self.model_fields_set, self.error, self.reply, self.unfinished, self.answer)
        if sum(map(bool, outcomes)) != 1:
            raise ValueError("Give exactly one of output, error, reply, unfinished and answer.")
        return self


class SavedTest(Part):
    name: Annotated[str, AfterValidator(_a_name)] = Field(title="Name")
    arguments: JsonObject = {}
    called_as: str | None = Field(None, description="The value of tool.name, if it is not the tool's own name.")
    caller: SavedCaller = SavedCaller()
    variables: dict[str, str] = Field({}, alias="vars", title="Variables")
    unset_secrets: list[str] = Field([], title="Unset secrets", description="Every other secret has a stand-in.")
    now: Annotated[str, AfterValidator(_a_time)] = Field(
        "2026-01-01T00:00:00Z", title="Clock", description="The time at which the call starts."
    )
    recorded: list[Recording] = Field([], description="What the steps that reach outside give instead of running.")
    expect: SavedResult | None = Field(None, title="Expected result")
    assertions: list[str] = Field(
        [], alias="assert", title="Assertions", description="CEL conditions on result, args, steps, sent and vars."
    )


def _with_unique_names(tests: list[SavedTest]) -> list[SavedTest]:
    for name, count in Counter(test.name for test in tests).most_common(1):
        if count > 1:
            raise ValueError(f"Two tests are named {name}.")
    return tests


SavedTests = Annotated[list[SavedTest], AfterValidator(_with_unique_names)]


def has_tests(document: JsonObject) -> bool:
    return any(each.get("tests") for member in ("tools", "resources", "prompts") for each in document.get(member, []))
