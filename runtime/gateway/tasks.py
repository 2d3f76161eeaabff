"""The tasks extension of MCP. A task is a tool's durable run, and has its id."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime

import mcp_types as types
from pydantic import ValidationError

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.durable.runs import Refused, RunView, Unavailable
from runtime.gateway.admission import Admission
from runtime.gateway.call_checks import check_extension_request
from runtime.gateway.clients import TASKS, takes_forms, takes_tasks
from runtime.gateway.elicitation import answer_in, asks_of, elicitation
from runtime.gateway.own_runs import OwnRuns
from runtime.gateway.refusals import Refusal
from runtime.gateway.request import GatewayRequest
from runtime.operations import tool_results

TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
_POLL_SECONDS = (0.5, 10)  # the least and the most


def created_task(run: RunView, admission: Admission) -> JsonObject:
    """Its questions come with the first `tasks/get`."""
    return {"resultType": "task", **_task(run, admission), "status": "working"}


def check_listen(message: JsonObject) -> None:
    """No task's changes are pushed, which the acknowledgement says by leaving out `taskIds`."""
    wanted = params.get("notifications") if isinstance(params := message.get("params"), dict) else None
    if isinstance(wanted, dict) and wanted.get("taskIds"):
        _require_extension(message)


def _require_extension(message: JsonObject) -> None:
    if not takes_tasks(message):
        needed: JsonObject = {"requiredCapabilities": {"extensions": {TASKS: {}}}}
        text = f"Declare the extension {TASKS} in the request's capabilities."
        raise Refusal(400, text, code=types.MISSING_REQUIRED_CLIENT_CAPABILITY, data=needed)


class TaskRequest:
    def __init__(self, request: GatewayRequest, message: JsonObject, admission: Admission, runs: OwnRuns) -> None:
        """Raises a Refusal if the request is malformed."""
        check_extension_request(request, message, name_param="taskId")
        _require_extension(message)
        self._revision = request.revision
        self._message = message
        self._admission = admission
        self._runs = runs

    async def result(self) -> JsonObject:
        """Raises a Refusal in place of an error."""
        method, task_id = self._message["method"], self._message["params"].get("taskId")
        result: JsonObject = {"resultType": "complete"}
        try:
            if not isinstance(task_id, str) or (run := await self._runs.find(task_id)) is None:
                raise _invalid("This caller has no task with that taskId.", "unknown_task")
            if method == "tasks/get":
                result |= _task(run, self._admission) | self._state_of(run)
            elif method == "tasks/update":
                await self._update(run)
            else:
                await self._runs.store.cancel(run.id, self._runs.owner, "The client cancelled the task.")
        except Unavailable as cause:
            text = f"{cause}. The task is kept: send this request again in a moment."
            raise Refusal(503, text, {"Retry-After": "5"}, code=types.INTERNAL_ERROR) from None
        return result | {"_meta": {types.SERVER_INFO_META_KEY: self._admission.server.server_info_stamp}}

    def _state_of(self, run: RunView) -> JsonObject:
        if run.result is None:
            if (asks := asks_of(run)) and takes_forms(self._message):
                return {"status": "input_required", "inputRequests": {ask.key: elicitation(ask) for ask in asks}}
            if links := self._runs.links_of(run):
                urls = " and ".join(link["url"] for link in links)
                return {"status": "working", "statusMessage": f"The user must answer at {urls}"}
            return {"status": "working"}
        if run.status == "cancelled":
            return {"status": "cancelled", "statusMessage": run.result.text}
        if run.code == "internal_error" and run.result.is_error:
            return _failed(run.result.text)
        try:
            result = tool_results.encoded(tool_results.fitted(run.result, self._revision, None), self._revision)
        except ValidationError:
            return _failed("Handler returned an invalid result")
        return {"status": "completed", "result": result}

    async def _update(self, run: RunView) -> None:
        """The specification says to ignore a response to anything that is not open."""
        if not isinstance(responses := self._message["params"].get("inputResponses"), dict):
            raise _invalid("inputResponses must be an object.")
        try:
            answers = {ask.id: answer_in(responses[ask.key], ask) for ask in asks_of(run) if ask.key in responses}
        except ValueError as fault:
            raise _invalid(str(fault)) from None
        for question_id, answer in answers.items():
            with suppress(Refused):
                await self._runs.store.answer(run.id, self._runs.owner, question_id, answer)


def _task(run: RunView, admission: Admission) -> JsonObject:
    # The longer nothing has happened, the less often it is worth asking, and never so often as to be rate limited.
    least, most = _POLL_SECONDS
    poll_seconds = min(max(least, (time.time() - run.updated_at) / 10), most)
    if per_minute := admission.release.trigger.rate_limit_per_minute:
        poll_seconds = max(poll_seconds, 2 * 60 / per_minute)
    task = {
        "taskId": run.id,
        "createdAt": _time_text(run.created_at),
        "lastUpdatedAt": _time_text(run.updated_at),
        "ttlMs": math.floor((run.updated_at - run.created_at + limits.RESULT_SECONDS) * 1000) if run.result else None,
        "pollIntervalMs": math.ceil(poll_seconds * 1000),
    }
    needs_approval = any(each.question.kind == "approval" for each in run.questions)
    return task | ({"statusMessage": "Waiting for someone to approve it."} if needs_approval else {})


def _failed(text: str) -> JsonObject:
    return {"status": "failed", "statusMessage": text, "error": {"code": types.INTERNAL_ERROR, "message": text}}


def _invalid(text: str, reason: str = "") -> Refusal:
    return Refusal(200, text, code=types.INVALID_PARAMS, reason=reason)


def _time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
