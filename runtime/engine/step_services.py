"""What a running step can ask of its run: connections, masks, the log, tokens and the like."""

import asyncio
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar

from runtime.document.jsontext import Json, JsonObject
from runtime.engine import list_reads
from runtime.engine.context import RunContext
from runtime.engine.lookahead import ends_the_call
from runtime.engine.masking.credentials import has_credential_key
from runtime.engine.masking.script_inputs import ScriptInputs
from runtime.engine.masking.sensitive import leaves_of
from runtime.engine.plan import StepPlan
from runtime.engine.trace import LogLine, StepRecord
from runtime.expressions.templates import require_bounded
from runtime.formats.jobs import ListNames
from runtime.outbound.connections.client import ConnectionClient
from runtime.outbound.connections.named import Kind, NamedConnection
from runtime.outbound.mcp.connection import Connection
from runtime.outbound.mcp.own import depth_in
from runtime.outbound.mcp.targets import Target
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.outbound.outside import Outside
from runtime.outbound.sql import sessions
from runtime.outbound.stored_values import Owner
from runtime.steps.base import LogLevel, Outgoing, StepError

if TYPE_CHECKING:
    from runtime.engine.flow import Branch

_NO_IDENTITY = (
    "This server asks for no credential, so it cannot keep each caller's values apart. "
    "Turn on Sign-in, API Key or a JWT in the trigger, or set the step's Scope to pipeline to let all callers share."
)

Outcome = TypeVar("Outcome")


class StepServices:
    """The members of StepContext that need no expression and no executor. They are documented there."""

    __slots__ = ("outer", "plan", "record", "run", "script_inputs")

    outer: "Branch"
    run: RunContext
    plan: StepPlan
    record: StepRecord
    script_inputs: ScriptInputs | None  # only once the run has a short secret to follow

    @property
    def names(self) -> Mapping[str, Json]:
        return self.outer.names | {"secrets": self.run.secrets_for_steps}

    @property
    def outside(self) -> Outside:
        return self.run.environment.outside

    @property
    def flows(self) -> Collection[str]:
        return self.plan.flows

    @property
    def written(self) -> JsonObject:
        return self.plan.written

    @property
    def seconds_left(self) -> float:
        return max(0, self.run.ends_at - asyncio.get_running_loop().time())

    @property
    def depth(self) -> int:
        return depth_in(self.run.environment.caller.headers)

    @property
    def servers(self) -> list[tuple[str, Connection]]:
        return self.run.servers.seen_from(self.record)

    @property
    def ends_the_call(self) -> bool:
        return ends_the_call(self.outer.positions())

    @property
    def sql_sessions(self) -> sessions.Sessions:
        assert self.outer.sessions
        return self.outer.sessions

    def is_named_later(self, secret: str) -> bool:
        return self.outer.may_name(secret, after_this_step=True)

    def named_connection(self, name: str, kind: type[Kind]) -> NamedConnection[Kind]:
        return self.run.named_connection(name, kind)

    def connection_client(self, name: str, own_headers: Collection[str] = ()) -> ConnectionClient:
        return self.run.connection_client(name, own_headers)

    @property
    def pipeline_slug(self) -> str:
        return self.run.pipeline.slug

    @property
    def cache_scope(self) -> Hashable:
        slug, environment = self.run.pipeline.slug, self.run.environment
        caller = environment.caller
        # With the id, because another project may take the slug of a pipeline that was deleted.
        return slug, environment.signer.pipeline_ids.get(slug), caller.id, caller.is_test, caller.tester

    def store_owner(self, per_caller: bool) -> Owner:
        pipeline, caller = self.run.pipeline, self.run.environment.caller
        # Anonymous callers all have one id, which is right only where the server's own machine is the one caller.
        if per_caller and pipeline.trigger.open_to in ("anyone", "internal"):
            raise StepError("store_error", _NO_IDENTITY)
        if (pipeline_id := self.run.environment.signer.pipeline_ids.get(pipeline.slug)) is None:
            raise StepError("store_error", "This pipeline is not loaded yet. Try again in a moment.")
        return Owner(pipeline_id, caller.is_test, caller.id if per_caller else "")

    def connection_to(self, target: Target) -> Connection:
        return self.run.servers.connection_to(target)

    def register_server(self, connection: Connection) -> None:
        self.run.servers.register(self.record, connection)

    def outgoing(self, kind: Literal["model", "tool"], name: str, sent: Json) -> AbstractContextManager[Outgoing]:
        return self.run.trace.following(self.record, Outgoing(kind, name, sent, time.time()))

    def link_run(self, run_id: str | None) -> None:
        self.record.caused_run = run_id

    async def compute(self, work: Callable[[], Outcome], on: Json) -> Outcome:
        def bounded() -> Outcome:
            require_bounded(on)
            return work()

        return await self.run.compute(bounded)

    def hide(self, text: str) -> None:
        self.run.masks.hide(text)

    def hide_value(self, value: Json) -> None:
        self.run.masks.hide_sensitive(leaves_of(value, "value"))

    def hide_sent(self, credential: str) -> None:
        self.run.masks.hide_sent(credential)

    def without_secrets(self, value: Json) -> Json:
        return self.run.masks.reply.value(value)

    def history_hides_any_in(self, json_text: str) -> bool:
        masks = self.run.masks
        is_sensitive = masks.too_short or self.plan.sensitive or self.outer.sensitive
        return bool(is_sensitive) or has_credential_key(json_text) or masks.history.finds_any_in(json_text)

    def secrets_in(self, json_text: str) -> list[str]:
        return self.run.masks.secrets_in(json_text)

    def hide_secret(self, secret: str) -> None:
        self.run.masks.hide_credential(secret)

    async def lists_read(self) -> ListNames:
        known = list_reads.known.get(operation := self.run.operation, {}).get(self.plan)
        return known or await self.run.compute(partial(list_reads.lists_read_from, self.plan, operation), slow=True)

    def log(self, level: LogLevel, text: str) -> None:
        self._write_log(level, text)

    def _write_log(self, level: LogLevel, text: str, is_repeat: bool = False) -> LogLine:
        if self.script_inputs:
            self.script_inputs.note_words_made(text)
        return self.run.log(level, text, self.plan.name, is_repeat)

    async def report_progress(self, progress: float, total: float | None, text: str) -> None:
        await self.run.report_progress(progress, total, text)

    def remember(self, value: Json) -> Json:
        return value

    async def before_commit(self) -> None:
        pass

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    @property
    def has_attendant(self) -> bool:
        return self.run.environment.attendant is not None

    @property
    def kept_task(self) -> JsonObject | None:
        return None

    def keep_task(self, kept: JsonObject) -> None:
        pass

    async def wait_for_task(self, task: RemoteTask, seconds: float, most: float) -> bool:
        if attendant := self.run.environment.attendant:
            return await attendant.wait_for_task(task, min(seconds, most))
        await asyncio.sleep(min(seconds, most))
        return False

    def cancel_task(self, connection: Connection, task: RemoteTask) -> "asyncio.Task[bool] | None":
        return connection.cancel(task)

    def issue_token(
        self, subject: str, scopes: list[str], audience: list[str], claims: JsonObject, expires_at: int
    ) -> str:
        signer = self.run.environment.signer
        for slug in audience:
            if slug not in signer.pipeline_ids:
                self.log("warning", f"There is no pipeline {slug}, so this token will not open one of that name.")
        own_slug = self.run.pipeline.slug
        token = signer.token(own_slug, subject, scopes, audience or [own_slug], claims, expires_at)
        self.run.masks.hide_minted(token)
        return token
