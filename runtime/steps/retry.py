import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from pydantic import Field

from runtime import clock
from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.outbound import writes
from runtime.outbound.idempotency import AttemptKeys
from runtime.steps.base import Branch, Condition, Responded, Settings, StepContext, StepError, StepType

_MAY_HAVE_WRITTEN = (
    "the attempt may have changed something, and would do so again. To allow it, send an Idempotency-Key header "
    "if the API takes one, or fill in Retry when."
)
_KEY_CHANGED = (
    "the Idempotency-Key differs from one attempt to the next, and so protects nothing. "
    "Make it from run.id and what tells this write from the run's others, such as {{ run.id }}-refund-{{ index }}."
)
# Asking again would pester whoever has just said no.
_SETTLED_BY_A_PERSON = ("declined", "rejected", "expired", "cannot_ask")
_WROTE_EARLIER = "An earlier attempt had already written to another system. Check what it changed before you try again."


class RetrySettings(Settings):
    attempts: int = Field(3, ge=1, le=100, title="Attempts", description="The first one included.")
    delay_ms: float = Field(500, ge=0, le=limits.TIMEOUT_MS, title="First delay (ms)")
    backoff: float = Field(2, ge=1, le=100, title="Backoff", description="Each delay is this many times the last.")
    on: Condition = Field(
        None,
        title="Retry when",
        description="If empty, after any failure, unless that could repeat a write. A condition on error, such as "
        "error.details.status == 503, replaces that rule.",
    )


class Retry(StepType):
    type = "retry"
    label = "Retry"
    description = "Runs a flow again if it fails, with the same input."
    keywords = ("again", "try", "backoff", "attempts", "fails", "failure")
    output = "That of the first attempt that succeeds. Otherwise it fails with the last error."
    group = "Logic"
    settings = RetrySettings
    icon = "rotate-ccw"
    colour = "amber"
    reaches_outside = False
    flows = ("attempt",)
    gives_flows_output = True
    names_after_flow = ("error",)

    async def run(self, settings: RetrySettings, context: StepContext) -> Json:
        keys, failures, logs = (
            AttemptKeys(refuses_change=settings.on is None),
            list[StepError](),
            list[writes.WriteLog](),
        )
        while True:
            branch = context.branch(turn := len(failures))
            try:
                with writes.watch() as log, keys.attempt():
                    output = await branch.run("attempt", context.message)
                _mark_writes_done(logs)
                return output
            except Responded:
                if log.has("done"):
                    _mark_writes_done(logs)
                raise
            except StepError as error:
                failures.append(error)
                logs.append(log)
            if keys.has_changed:
                _log_not_retried(_KEY_CHANGED, context)
                failures.pop()
                break
            if len(failures) == settings.attempts or not await _may_retry(failures[-1], settings, log, branch, context):
                break
            asked = retry_after(failures[-1].details.get("headers"))
            asked, seconds_left = context.remember([asked, context.seconds_left])
            if asked and asked >= seconds_left:
                _log_not_retried(f"Retry-After asks for {asked:.0f} s, and the call has less time left.", context)
                break
            await context.sleep(max(asked, min(settings.delay_ms * settings.backoff**turn, limits.TIMEOUT_MS) / 1000))
        raise _final_error(failures, logs[: len(failures) - 1])

    def summary(self, settings: JsonObject) -> str:
        return f"{as_text(settings.get('attempts', 3))} attempts"


async def _may_retry(
    error: StepError, settings: RetrySettings, log: writes.WriteLog, branch: Branch, context: StepContext
) -> bool:
    if settings.on is None:
        if error.code in _SETTLED_BY_A_PERSON:
            return False
        if not log.is_safe_to_repeat:
            _log_not_retried(_MAY_HAVE_WRITTEN, context)
        return log.is_safe_to_repeat
    try:
        return await branch.holds(settings.on, branch.catch(error))
    except StepError as fault:
        # A condition on an HTTP status fails for any other kind of error. Report the original error, not that failure.
        _log_not_retried(f"the condition failed. {fault.message}", context)
        return False


def _log_not_retried(reason: str, context: StepContext) -> None:
    context.log("warning", f"Not retried, because {reason}")


def _mark_writes_done(earlier: list[writes.WriteLog]) -> None:
    """Marks earlier attempts' idempotent writes as done, because the successful attempt repeated them."""
    for log in earlier:
        for write in log.writes:
            if write.is_idempotent and write.state == "unknown":
                write.state = "done"


def _final_error(failures: list[StepError], earlier: list[writes.WriteLog]) -> StepError:
    """The last failure, with a warning if an earlier attempt wrote or may have written."""
    error = last = failures[-1]
    has_written = any(write.state == "done" and not write.was_rejected for log in earlier for write in log.writes)
    if has_written and _WROTE_EARLIER not in last.message:
        error = StepError(last.code, f"{last.message} {_WROTE_EARLIER}".lstrip(), last.details)
    if any(failure.details.get("outcomeUnknown") for failure in failures):
        error = error.with_unknown_outcome()
    error.step, error.failed_at = last.step, last.failed_at
    return error


def retry_after(headers: Json) -> float:
    """The delay in seconds that the server's Retry-After header asks for, or 0."""
    if not isinstance(headers, dict):
        return 0
    asked = as_text(headers.get("retry-after", "")).strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    # Counted from the server's own Date, because its clock may differ from ours.
    return max(0, _time_in(asked) - (_time_in(as_text(headers.get("date", ""))) or clock.now()))


def _time_in(http_date: str) -> float:
    try:
        moment = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
