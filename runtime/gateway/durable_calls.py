"""Serves a request for a durable run: starts or finds the run, takes the request's answers, and gives its outcome."""

import asyncio
import time
from contextlib import suppress
from functools import cached_property, partial

from starlette.types import Send

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.durable.runs import NewRun, Refused, RunView, Unavailable
from runtime.engine.call import Call
from runtime.engine.operation import Operation
from runtime.engine.results import Result, error_result
from runtime.engine.wait_checks import GET_RUN_RESULT
from runtime.expressions.budget import Budget
from runtime.gateway.admission import Admission
from runtime.gateway.body import SENDING_SECONDS
from runtime.gateway.calls import CallRequest
from runtime.gateway.cancellations import Cancellable, Cancellations
from runtime.gateway.capacity import Slots
from runtime.gateway.catalog import Catalog
from runtime.gateway.clients import session_takes_forms, takes_forms, takes_tasks
from runtime.gateway.elicitation import (
    RequestState,
    StateSeal,
    answer_in,
    asks_of,
    elicitation,
    fixed_opening_form,
    invalid_state,
)
from runtime.gateway.own_runs import OwnRuns
from runtime.gateway.request import GatewayRequest
from runtime.gateway.request_recorder import RequestRecorder
from runtime.gateway.run_watch import Pause, RunWatch, Wishes
from runtime.gateway.tasks import created_task
from runtime.operations.matching import Match
from runtime.operations.run_result import (
    NEEDS_OTHER_CLIENT,
    RunResultOperation,
    come_back_for,
    may_answer_waiting,
    outlasts_its_call,
    waiting_result,
)
from runtime.operations.tools import ToolOperation
from runtime.steps.base import StepError
from runtime.telemetry import tracing

# A cancel outlives its request, and the event loop holds its tasks only weakly.
_cancelling: set[asyncio.Task[None]] = set()


def concerns_a_run(match: Match, message: JsonObject) -> bool:
    """A deploy may have removed or changed the operation since the run began."""
    if match.name is None:
        return False
    if (operation := match.operation) and operation.is_durable:
        return True
    return message["params"].get("requestState") is not None or match.name == GET_RUN_RESULT


def allowance_for(match: Match | None, request: GatewayRequest, message: JsonObject) -> object:
    """The method whose rate limit it uses. To answer or to come back starts nothing, so it uses up no call."""
    if request.is_modern and message["params"].get("requestState") is not None:
        return "tasks/update"
    return "tasks/get" if match and isinstance(match.operation, RunResultOperation) else message["method"]


class RefusedCall(Call):
    """Runs no step, so that history shows a run that never began as it shows any call with invalid arguments."""

    error: StepError

    async def _run(self) -> None:
        await self._context.compute(self._hide_arguments, self._context.environment.has_large_input)
        self._fail(self.error)


class DurableRequest(CallRequest):
    def __init__(
        self,
        request: GatewayRequest,
        recorder: RequestRecorder,
        match: Match,
        admission: Admission,
        send: Send,
        runs: OwnRuns,
    ) -> None:
        super().__init__(request, recorder.message, match, admission, send)
        self._recorder = recorder
        self._runs = runs
        self._params: JsonObject = recorder.message["params"]
        self._state: str | None = self._params.get("requestState") if request.is_modern else None
        self._is_tool = match.kind.name == "tool"
        # A release in which nothing waits may have a tool of its own by that name.
        is_own_tool = isinstance(match.operation, ToolOperation)
        self._is_for_result = self._is_tool and match.name == GET_RUN_RESULT and not is_own_tool
        self._faults: dict[str, str] = {}  # of the answers that this request brought, by the question's id
        self._is_cancelled = False

    async def serve(self, slots: Slots, catalog: Catalog, cancellations: Cancellations) -> bool:
        """False if the request turns out to be about no run, and has been given no answer."""
        operation, is_new = self._match.operation, self._state is None and not self._is_for_result
        if (is_new and not (operation and operation.is_durable)) or not (operation or self._is_tool):
            return False
        try:
            run = await (self._start() if is_new else self._find())
        except StepError as error:
            await self._refuse(error)
            return True
        if run is None:
            return False
        slots.stand_by()  # The run has slots of its own.
        # Until the client has been given a way back to the run, nobody else would stop it.
        may_cancel = is_new and not run.is_joined and not self._operation.finishes_on_disconnect
        watch = RunWatch(self._runs, self._wishes(), self._request, self._responder, catalog)
        closed = asyncio.get_running_loop().create_future()
        if may_cancel and not self._request.is_modern:
            cancel = partial(self._cancel, run, "The client cancelled the call.")
            cancellations.follow_work(self._recorder, Cancellable(closed, time.time(), cancel, closed.done))
        pause = None
        try:
            run, pause = await watch.until_answerable(run)
            if is_new and pause is Pause.QUESTIONS and (answered := await self._take_answer_sent_ahead(run)):
                run, pause = await watch.until_answerable(answered)
        finally:
            # An older client may hang up first and cancel afterwards.
            closed.get_loop().call_later(SENDING_SECONDS * (pause is Pause.CLIENT_LEFT), closed.set_result, None)
            self._responder.settle_form()  # The run may go on reporting progress.
        if pause is not Pause.CLIENT_LEFT:
            await self.finish(self._outcome_of(run, pause))
        elif may_cancel and self._request.is_modern:
            self._cancel(run, "The client disconnected.")
        return True

    @cached_property
    def _operation(self) -> Operation:
        """A tool that is no longer durable, or has gone, is followed as `get_run_result` would."""
        operation = self._match.operation
        if operation and (operation.is_durable or not self._is_tool) and not self._is_for_result:
            return operation
        return self._admission.server.operations.tools.run_result

    @cached_property
    def _seal(self) -> StateSeal:
        owner = self._runs.owner
        asked = [self._match.kind.method, self._match.name, self._params.get("arguments") or {}]
        return StateSeal(self._admission.environment.signer.key, [owner.pipeline_id, owner.caller_id, *asked])

    def _wishes(self) -> Wishes:
        is_modern, operation = self._request.is_modern, self._operation
        may_stream = self._accepted.stream_by_name or not self._accepted.json
        return Wishes(
            operation,
            may_stream,
            forms_in_rounds=is_modern and takes_forms(self._message),
            forms_on_stream=not is_modern and may_stream and session_takes_forms(self._request.headers),
            task=is_modern and outlasts_its_call(operation) and not self._is_for_result and takes_tasks(self._message),
            has_links=self._is_for_result,
        )

    async def _start(self) -> RunView:
        operation, environment, wishes = self._operation, self._admission.environment, self._wishes()
        assert self._match.name is not None
        arguments = self._match.kind.arguments_in(self._params, operation)
        worker = operation.pipeline.workers.choose(None, "")
        key = await worker.do(partial(Budget().run, self._checked_key, arguments), "")
        # A link is of no use in a resource or a prompt, whose client cannot come back for the result.
        can_ask = wishes.forms_in_rounds or wishes.forms_on_stream or (self._is_tool and self._runs.can_open_links)
        new = NewRun(
            operation,
            self._match.name,
            arguments,
            environment,
            self._runs.owner,
            self._admission.release.id,
            self._recorder.origin(),
            can_ask,
            key,
            self._progress_sink() if wishes.may_stream else None,
            tracing.parent_in(self._params.get("_meta"), environment.caller.headers),
        )
        try:
            run = await self._runs.store.start(new)
        except Refused as refused:
            raise StepError(refused.code, str(refused)) from None
        except Unavailable as cause:
            raise StepError("unavailable", f"{cause}, so nothing was done. Try again in a minute.") from None
        self._admission.require_scopes(run.scopes)  # It may have joined a run of an earlier release.
        return run

    def _checked_key(self, sent: JsonObject) -> str | None:
        operation, caller = self._operation, self._admission.environment.caller
        arguments, _ = operation.prepare_arguments(sent)
        return operation.idempotency_key(arguments, caller) if isinstance(operation, ToolOperation) else None

    async def _find(self) -> RunView | None:
        if self._state is not None:
            return await self._take_answers(self._seal.opened(self._state))
        # Where the release does not list the tool, its name is the default route's unless it names a run.
        is_listed = isinstance(self._match.operation, RunResultOperation)
        run_id = (self._params.get("arguments") or {}).get("runId")
        try:
            run = await self._runs.find(run_id.strip()) if isinstance(run_id, str) else None
        except Unavailable as cause:
            raise StepError("unavailable", f"{cause}. The run is kept: ask again in a minute.") from None
        if run or not is_listed:
            return run
        if not isinstance(run_id, str):
            raise StepError("invalid_arguments", "Send runId, as text, from the answer that said a call is waiting.")
        days = limits.RESULT_SECONDS // 86_400
        raise StepError("not_found", f"You have no run with that runId. Check the id: a result is kept {days} days.")

    async def _take_answers(self, state: RequestState) -> RunView:
        """An answer that comes too late is dropped, and the run's own outcome then says why."""
        responses, store, owner = self._params.get("inputResponses") or {}, self._runs.store, self._runs.owner
        sent = {question_id: responses[key] for key, question_id in state.question_ids.items() if key in responses}
        next_step = come_back_for(state.run_id) if self._is_tool else "Ask for it afresh."
        try:
            if (run := await self._runs.find(state.run_id, self._match.kind.name)) is None:
                raise invalid_state()
            counted = 0
            for ask in (each for each in asks_of(run) if each.id in sent):
                try:
                    await store.answer(run.id, owner, ask.id, answer_in(sent[ask.id], ask))
                    counted += 1
                except ValueError as fault:
                    self._faults[ask.id] = str(fault)
                except Refused:
                    pass
            run = await store.view(run.id, owner) or run
        except Unavailable as cause:
            raise StepError("unavailable", f"{cause}, so the answer may be lost. {next_step}") from None
        if not counted and not self._faults and not run.answered.isdisjoint(sent):
            # Its client may have lost our reply, and must not take this for a reason to start again.
            raise StepError("already_answered", f"The first answer to this question stands. {next_step}")
        return run

    async def _take_answer_sent_ahead(self, run: RunView) -> RunView | None:
        """Of a first request. With no `requestState`, it counts only for a form that is the same in every call."""
        responses = self._params.get("inputResponses") or {}
        # A run that the call has joined may be on an earlier release, whose form was another.
        for ask in () if run.is_joined else asks_of(run):
            if ask.key in responses and ask.key == fixed_opening_form(self._operation):
                with suppress(ValueError, Refused, Unavailable):
                    await self._runs.store.answer(run.id, self._runs.owner, ask.id, answer_in(responses[ask.key], ask))
                    return await self._runs.store.view(run.id, self._runs.owner)
        return None

    async def _refuse(self, error: StepError) -> None:
        assert self._match.name is not None
        operation = self._match.operation or self._operation
        # After a deploy, nothing here may know which of an earlier call's arguments history must hide.
        arguments = self._match.kind.arguments_in(self._params, operation) if self._state is None else {}
        call = RefusedCall(operation, self._match.name, arguments, self._admission.environment, fit=self._fit)
        call.error = error
        self._recorder.started(call)
        await self.answer(call)

    def _cancel(self, run: RunView, cause: str) -> None:
        async def cancel() -> None:
            with suppress(Unavailable):
                # A retry that has joined the run still wants its result.
                if (latest := await self._runs.store.view(run.id, self._runs.owner)) and not latest.is_joined:
                    self._is_cancelled = True
                    await self._runs.store.cancel(run.id, self._runs.owner, cause)

        _cancelling.add(task := asyncio.create_task(cancel()))
        task.add_done_callback(_cancelling.discard)

    def _outcome_of(self, run: RunView, pause: Pause | None) -> JsonObject:
        if pause is Pause.TASK:
            return self.stamped({"result": created_task(run, self._admission)}, run.id)
        if pause is Pause.QUESTIONS:
            asks = asks_of(run)
            result = {
                "resultType": "input_required",
                "inputRequests": {ask.key: elicitation(ask, self._faults.get(ask.id, "")) for ask in asks},
                "requestState": self._seal.sealed(RequestState(run.id, {ask.key: ask.id for ask in asks})),
            }
            return self.stamped({"result": result}, run.id)
        if run.result and run.status == "cancelled" and self._is_cancelled:
            return self.cancelled(run.result)
        try:
            reply, code = self._fit(run.result or self._unfinished(run)), run.code
        except StepError as error:
            reply, code = error_result(error), error.code
        return self.outcome(reply, code, self._operation, run.id)

    def _unfinished(self, run: RunView) -> Result:
        shows_forms = self._wishes().shows_forms
        if may_answer_waiting(self._operation):
            return waiting_result(run.id, [] if shows_forms else self._runs.links_of(run), run.questions)
        # Its output schema does not admit that answer.
        if asks_of(run) and not shows_forms:
            raise StepError("cannot_ask", f"An earlier call is under way, but {NEEDS_OTHER_CLIENT}.")
        if not self._is_tool:
            next_step = "Ask for it afresh."
        elif self._operation.has_idempotency_key:
            next_step = "Repeat the call with the same arguments to get its result. It will not run twice."
        else:
            next_step = come_back_for(run.id)
        raise StepError("unavailable", f"The run goes on, but this server could not wait for it. {next_step}")
