"""What all the steps of one call share."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar, cast

from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.masking.sensitive import OutputPath, values_at
from runtime.engine.operation import Operation
from runtime.engine.run_environment import ProgressSink, RunEnvironment
from runtime.engine.servers import Servers
from runtime.engine.trace import LogLine, Trace
from runtime.engine.workers import Worker
from runtime.expressions.budget import Budget
from runtime.expressions.event_loop import NeedsWorker
from runtime.expressions.reads import Read
from runtime.outbound.connections.client import ConnectionClient
from runtime.outbound.connections.named import Kind, NamedConnection
from runtime.outbound.connections.settings import HttpConnection
from runtime.outbound.sql.sessions import Sessions
from runtime.steps.base import LogLevel, StepError

if TYPE_CHECKING:
    from runtime.engine.executor import Executor

flow_logger = logging.getLogger("toolrail.flow")

_LOG_LINE_LENGTH = 16_000
# A long run of instant steps gives way this often, to other calls and to its own timeout.
_TURN_SECONDS = 0.005

Outcome = TypeVar("Outcome")


class RunContext:
    def __init__(
        self,
        operation: Operation,
        name: str,
        arguments: JsonObject,
        environment: RunEnvironment,
        progress_sink: ProgressSink | None,
        executor: "Executor",
    ) -> None:
        self.operation = operation
        self.pipeline = operation.pipeline
        self.name = name  # as the caller asked for it
        self.arguments = arguments  # as sent
        self.environment = environment
        self.executor = executor
        self.masks = executor.masks(environment.masker, arguments)
        self.trace = Trace(self.masks)
        self.progress_sink = progress_sink  # None once nobody is listening
        self.interruption: StepError | None = None  # the timeout or the disconnect
        self.ends_at = asyncio.get_running_loop().time() + operation.timeout_ms / 1000
        # Giving way by the real clock lets the machine's speed decide the order of concurrent steps.
        self.turn_ends = math.inf if executor.is_deterministic else time.monotonic() + _TURN_SECONDS
        self.trace.id = executor.run_id or self.trace.id
        self.names: JsonObject = {
            "tool": {"name": name},
            "run": {"id": self.trace.id},
            "vars": environment.variables,
            "secrets": environment.secrets,
        }
        self.has_spans = False
        self.is_error_by_default = operation.fails_by_default  # and it is in any OnException
        self.sessions: Sessions | None = None  # if its flows can reach a database
        self._last_progress = -math.inf
        self._worker: Worker | None = None

    async def give_way(self) -> None:
        await asyncio.sleep(0)
        self.turn_ends = time.monotonic() + _TURN_SECONDS

    async def compute(self, work: Callable[[], Outcome], slow: bool = False) -> Outcome:
        """Work that may take long goes to the pipeline's own threads, where it delays no other pipeline's calls."""
        if not slow:
            try:
                return Budget(may_restart=not self.executor.is_deterministic).run(work)
            except NeedsWorker:
                pass
        self._worker = self.pipeline.workers.choose(self._worker, self.trace.id)
        budget = Budget()
        try:
            return await self._worker.do(partial(budget.run, work), self.trace.id)
        finally:
            # A timeout or a cancellation ends this wait, and only the budget can end the thread's work.
            budget.is_stopped = True

    def evaluate(self, expressions: Callable[[], Outcome], may_loop: bool) -> Awaitable[Outcome]:
        # Work that turns out to be large starts again on a thread, and would then skip the UUIDs that it had drawn.
        return self.compute(expressions, slow=may_loop and self.executor.is_deterministic)

    def log(self, level: LogLevel, text: str, step: str | None, is_repeat: bool = False) -> LogLine:
        """`is_repeat` says that an earlier process has written it to the server's log."""
        self.trace.hide_credentials()
        text = self.masked(shorten(text, _LOG_LINE_LENGTH))
        self.trace.add_log(line := LogLine(level, text, step, time.time()))
        if is_repeat or not self.executor.has_telemetry:
            return line
        # Quoted, so that a line break in a caller's text cannot forge a log line.
        quoted = (json.dumps(part, ensure_ascii=False) for part in (self.masked(shorten(self.name)), text))
        severity = logging.getLevelNamesMapping()[level.upper()]
        flow_logger.log(severity, "%s run=%s tool=%s %s", self.pipeline.slug, self.trace.id, *quoted)
        return line

    async def report_progress(self, progress: float, total: float | None, text: str) -> None:
        # MCP requires each notification's progress to be greater than the last one's.
        if self.progress_sink and progress > self._last_progress:
            self._last_progress = progress
            await self.progress_sink(progress, total, self.masks.errors.message(text) or None)

    def masked(self, text: str) -> str:
        """For a line of log."""
        return self.trace.masker.message(text)

    def hide_paths(self, output: Json, paths: tuple[OutputPath, ...]) -> None:
        for path in paths:
            self.masks.hide_sensitive(values_at(output, path))

    def note_secrets(self, reads: Iterable[Read]) -> None:
        """An expression that works a secret's name out counts as reading them all."""
        secrets = self.environment.secrets
        for read in reads:
            if read.path[0] == "secrets":
                for name in secrets.keys() & read.path[1:2] if len(read.path) > 1 else secrets:
                    self.masks.read(secrets[name])

    @cached_property
    def secrets_for_steps(self) -> Mapping[str, str]:
        return _NotedSecrets(self.environment.secrets, self.masks)

    def named_connection(self, name: str, kind: type[Kind]) -> NamedConnection[Kind]:
        connection = self.environment.connections.get(name)
        if connection is None or not isinstance(connection.settings, kind):
            message = f"There is no connection {name} of the type that this step needs. An admin can make it."
            raise StepError("connection_error", message)
        for credential in connection.credentials:
            self.masks.hide_credential(credential)
        return cast(NamedConnection[Kind], connection)

    def connection_client(self, name: str, own_headers: Collection[str] = ()) -> ConnectionClient:
        person, connection = self.environment.caller.person, self.named_connection(name, HttpConnection)
        return ConnectionClient(self.environment.outside, connection, person, self.masks.hide_credential, own_headers)

    async def close_connections(self) -> None:
        if self.sessions:
            await self.sessions.aclose()
        if "servers" in vars(self):
            await self.servers.aclose()

    @cached_property
    def servers(self) -> Servers:
        return Servers(self.environment)

    @cached_property
    def caller(self) -> JsonObject:
        return self.environment.caller.as_json(self.pipeline.scopes)

    @cached_property
    def scoped_token(self) -> str:
        """Signed only for a flow that reads it."""
        operation, environment = self.operation, self.environment
        # Not `self.name`: on the default route that is the caller's text, which a downstream service must not trust.
        token = environment.signer.scoped_token(
            self.pipeline.slug, operation.name, environment.caller, operation.scopes
        )
        self.masks.hide_minted(token)
        return token


class _NotedSecrets(Mapping[str, str]):
    """A step's own code reads these, and each one that it reads is masked from then on."""

    def __init__(self, secrets: Mapping[str, str], masks: RunMasks) -> None:
        self._secrets = secrets
        self._masks = masks

    def __getitem__(self, name: str) -> str:
        self._masks.read(self._secrets[name])
        return self._secrets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._secrets)

    def __len__(self) -> int:
        return len(self._secrets)
