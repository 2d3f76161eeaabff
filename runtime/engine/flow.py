"""Runs flows: their steps in order, each with the context that it sees."""

import asyncio
import time
from collections import ChainMap
from collections.abc import Iterator, MutableMapping

from runtime.document.jsontext import Json, JsonObject
from runtime.engine.context import RunContext
from runtime.engine.lookahead import Position
from runtime.engine.masking.sensitive import OutputPath
from runtime.engine.plan import FlowPlans
from runtime.engine.spans import step_span
from runtime.engine.step_run import StepRun
from runtime.engine.trace import StepRecord, time_text
from runtime.expressions.values import ABSENT
from runtime.outbound.sql import sessions
from runtime.steps.base import StepError


class Branch:
    """Runs flows one step at a time. It sees the outputs of the branches around it, and none of its siblings'."""

    def __init__(
        self,
        run: RunContext,
        flows: FlowPlans,
        names: JsonObject,
        outer: "Branch | None" = None,
        owner: StepRun | None = None,
        turn: int | None = None,
    ) -> None:
        self.context = run
        self._flows = flows
        self.owner = owner
        self.turn = turn
        self._at = "", 0  # the flow that is running, and the index of its step
        self.sessions: sessions.Sessions | None = None
        self._has_own_sessions = False
        # A container that fails or responds has no output to mask, so its sensitive paths apply to its steps too.
        self.sensitive: tuple[OutputPath, ...] = owner.sensitive_inside if owner else ()
        self._own_outputs: JsonObject = {}
        self._own_records: dict[int, StepRecord] = {}
        self.outputs: MutableMapping[str, Json] = self._own_outputs
        self.records: MutableMapping[int, StepRecord] = self._own_records
        if outer:
            self.outputs = ChainMap(self._own_outputs, outer.outputs)
            self.records = ChainMap(self._own_records, outer.records)
        self.names: JsonObject = {**(outer.names if outer else run.names), **names, "steps": self.outputs}

    def inner(self, owner: StepRun, turn: int | None, names: JsonObject) -> "Branch":
        """For the flows of `owner`, a container that runs in this branch."""
        return Branch(self.context, owner.plan.flows, names, self, owner, turn)

    def subflow(self, owner: StepRun, name: str, arguments: Json) -> "Branch":
        """A subflow sees none of its caller's steps."""
        return Branch(self.context, self.context.pipeline.subflows[name].flows, {"args": arguments}, owner=owner)

    def has_steps(self, flow: str) -> bool:
        return any(not step.disabled for step in self._flows.get(flow, ()))

    async def run(self, flow: str, message: Json) -> Json:
        run, container = self.context, self.owner.record if self.owner else None
        if run.sessions:
            self.sessions = sessions.current.get()
            if self.sessions and self.sessions.task is not asyncio.current_task():
                return await self._run_concurrently(flow, message)
        if self.owner:
            self.owner.last_branches[flow] = self
        if time.monotonic() > run.turn_ends:
            await run.give_way()
        for index, step in enumerate(self._flows.get(flow, ())):
            self._at = flow, index
            if self.sessions:
                self.sessions.keep_only(self.may_name)
            record = self._own_records[step.number] = StepRecord(step, container, self.turn, message, time.time())
            run.trace.add(record)
            step_run = run.executor.step_run(self, record)
            try:
                # A step that the trace had no room for gets no span either, which bounds a long loop's spans.
                if run.has_spans and record.kept and not step_run.is_replayed:
                    with step_span(run, record):
                        output = await step_run.perform()
                else:
                    output = await step_run.perform()
            except StepError:
                if not step.continue_on_error:
                    raise
            else:
                if output is not ABSENT:
                    message = self._own_outputs[step.name] = output
            finally:
                if record.repeats:
                    run.trace.lighten(record)
            if time.monotonic() > run.turn_ends:
                await run.give_way()
        return message

    async def _run_concurrently(self, flow: str, message: Json) -> Json:
        """A container has given this branch a task of its own, so it gets SQL sessions of its own."""
        own = sessions.Sessions(self.context.pipeline.slug, self.sessions)
        token, self._has_own_sessions = sessions.current.set(own), True
        try:
            return await self.run(flow, message)
        finally:
            sessions.current.reset(token)
            own.close()

    def may_name(self, secret: str, after_this_step: bool = False) -> bool:
        """Whether a step from here on, among those that share this branch's sessions, may name the secret."""
        return self.context.pipeline.lookahead.may_name(secret, self.positions(same_sessions=True), after_this_step)

    def positions(self, same_sessions: bool = False) -> Iterator[Position]:
        """Where this branch is, and then where each branch around it is."""
        branch: Branch | None = self
        while branch:
            owner, (flow, index) = branch.owner, branch._at
            if same_sessions and branch._has_own_sessions:
                yield Position(None, {flow: branch._flows[flow]}, flow, index)
                return
            yield Position(owner.record.step if owner else None, branch._flows, flow, index)
            branch = owner.outer if owner else None

    def catch(self, error: StepError) -> JsonObject:
        message = {
            "code": error.code,
            "message": error.message,
            "step": error.step,
            "timestamp": time_text(error.failed_at or time.time()),
        }
        self.names["error"] = {**message, "details": error.details}
        return message

    async def holds(self, condition: Json, message: Json, **names: Json) -> bool:
        assert self.owner
        return await self.owner.holds_in(self, condition, {**names, "message": message})

    def absorb(self, inner: "Branch") -> None:
        """Lets later steps read the steps of a container that has finished."""
        self._own_outputs |= inner._own_outputs
        self._own_records |= inner._own_records
