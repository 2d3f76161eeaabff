import asyncio

from pydantic import Field

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.steps.base import Branch, Condition, Settings, StepContext, StepError, StepType


class RetrySettings(Settings):
    attempts: int = Field(3, ge=1, le=100, title="Attempts", description="The first one included.")
    delay_ms: float = Field(500, ge=0, le=limits.TIMEOUT_MS, title="First delay (ms)")
    backoff: float = Field(2, ge=1, le=100, title="Backoff", description="Each delay is this many times the last.")
    on: Condition = Field(
        True, title="Retry when", description="A condition on error, such as error.details.status >= 500."
    )


class Retry(StepType):
    type = "retry"
    label = "Retry"
    description = "Runs a flow again if it fails, with the same input."
    keywords = ("backoff", "attempts")
    output = "That of the first attempt that succeeds. Otherwise it fails with the last error."
    group = "Logic"
    settings = RetrySettings
    icon = "rotate-ccw"
    colour = "amber"
    reaches_outside = False
    flows = ("attempt",)
    names_after_flow = ("error",)

    async def run(self, settings: RetrySettings, context: StepContext) -> Json:
        for turn in range(settings.attempts - 1):
            branch = context.branch(turn)
            try:
                return await branch.run("attempt", context.message)
            except StepError as error:
                if not await _is_worth_retrying(error, settings.on, branch, context):
                    raise
            await asyncio.sleep(min(settings.delay_ms * settings.backoff**turn, limits.TIMEOUT_MS) / 1000)
        return await context.branch(settings.attempts - 1).run("attempt", context.message)

    def summary(self, settings: JsonObject) -> str:
        return f"{as_text(settings.get('attempts', 3))} attempts"


async def _is_worth_retrying(error: StepError, condition: Json, branch: Branch, context: StepContext) -> bool:
    try:
        return await branch.holds(condition, branch.catch(error))
    except StepError as fault:
        # A condition on an HTTP status fails on any other kind of error, and should not hide that error.
        context.log("warning", f"Not retried, because the condition failed. {fault.message}")
        return False
