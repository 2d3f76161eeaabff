import asyncio
import random
import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.outbound import writes
from runtime.outbound.idempotency import AttemptKeys
from runtime.outbound.sql.connection import Isolation
from runtime.outbound.sql.queries import SqlFailed
from runtime.steps.base import Responded, Settings, StepContext, StepError, StepType
from runtime.steps.sql import SecretName, step_error

BODY = "body"
_MOST_ATTEMPTS = 50
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25


def _normalized_level(level: Json) -> Json:
    """Takes READ COMMITTED, read_committed and readCommitted alike."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", " ", level.strip()).lower() if isinstance(level, str) else level


class TransactionSettings(Settings):
    connection: Annotated[SecretName, Hint.LITERAL, Hint.SECRET] = Field(
        title="Connection", description="The SQL steps inside that use this secret take effect together, or not at all."
    )
    isolation: Annotated[Isolation, BeforeValidator(_normalized_level)] = Field(
        "serializable",
        title="Isolation",
        description="Serializable gives calls that overlap the same results as if they had run one after the other.",
    )


class Transaction(StepType):
    type = "transaction"
    label = "Transaction"
    description = "Makes the SQL steps inside it take effect together, or not at all."
    keywords = ("commit", "rollback", "atomic", "begin", "undo", "together")
    output = "That of its flow. It commits unless that fails, times out, is cancelled or responds with an error."
    group = "Systems"
    settings = TransactionSettings
    icon = "database-check"
    colour = "teal"
    reaches_outside = False
    flows = (BODY,)
    gives_flows_output = True
    may_hold_waits = False

    async def run(self, settings: TransactionSettings, context: StepContext) -> Json:
        attempt, keys = 0, AttemptKeys()
        with writes.watch() as every_attempt:
            while True:
                try:
                    with keys.attempt():
                        return await _attempt(settings, context, attempt, keys)
                except _Conflict as conflict:
                    if keys.has_changed or not every_attempt.is_safe_to_repeat or attempt + 1 == _MOST_ATTEMPTS:
                        raise _conflict_error(conflict.failure, every_attempt.has("done", "unknown")) from None
                # The pause is random, so that the calls which conflicted do not retry at the same moment.
                await asyncio.sleep(random.uniform(0, min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)))
                attempt += 1

    def summary(self, settings: JsonObject) -> str:
        return as_text(settings.get("connection", ""))


class _Conflict(Exception):
    def __init__(self, failure: SqlFailed) -> None:
        self.failure = failure


async def _attempt(settings: TransactionSettings, context: StepContext, attempt: int, keys: AttemptKeys) -> Json:
    async def commit() -> None:
        # A request was blocked because its Idempotency-Key changed. Never commit then, even if a step handled that
        # error.
        if keys.has_changed:
            raise _key_changed()
        if is_outermost and outermost.writes:
            await context.before_commit()
        await session.commit()

    async with context.sql_sessions.transaction(settings.connection, settings.isolation) as session:
        outermost, is_outermost = session.transactions[0], len(session.transactions) == 1
        try:
            try:
                output = await context.branch(attempt or None).run(BODY, context.message)
            except Responded as responded:
                if not responded.is_error:
                    await commit()
                raise
            await commit()
            return output
        except (StepError, Responded, SqlFailed) as error:
            # A step inside may have handled the conflict's error, but the transaction is lost all the same.
            failure = error if isinstance(error, SqlFailed) else outermost.failure
            failure = _key_changed() if keys.has_changed else failure
            if failure and failure.is_conflict and is_outermost:
                raise _Conflict(failure) from None
            if isinstance(error, SqlFailed):
                raise step_error(error) from None
            raise


def _key_changed() -> SqlFailed:
    return SqlFailed("A request's Idempotency-Key was not the one of the attempt before.", "40001")


def _conflict_error(conflict: SqlFailed, wrote_elsewhere: bool) -> StepError:
    stands = "It was not repeated, because a step inside it had written to another system, and that write stands."
    advice = stands if wrote_elsewhere else "Nothing was written. Try again."
    message = f"The transaction conflicted with another, and was rolled back. {advice}"
    return StepError("sql_error", message, {"sqlState": conflict.state, "cause": str(conflict)})
