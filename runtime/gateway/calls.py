"""Serves a request that runs an operation, such as tools/call: checks it, starts the call and encodes the answer."""

import asyncio
import logging
from collections.abc import Awaitable

import mcp_types as types
from mcp.server.streamable_http import REQUEST_CANCELLED
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from pydantic import ValidationError
from starlette.types import Send

from runtime.document import limits
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten
from runtime.engine.call import Call
from runtime.engine.operation import Operation
from runtime.engine.results import Result
from runtime.engine.run_environment import ProgressSink
from runtime.gateway.admission import Admission
from runtime.gateway.body import until_disconnect
from runtime.gateway.call_checks import check_call
from runtime.gateway.negotiation import KEEP_ALIVE, KEEP_ALIVE_SECONDS, Responder, accepted_by, event
from runtime.gateway.refusals import Refusal, too_deep
from runtime.gateway.request import FROM_OTHER_PROJECT, GatewayRequest
from runtime.operations.matching import Match
from runtime.outbound.mcp.own import RUN_ID, depth_in
from runtime.telemetry import tracing

logger = logging.getLogger(__name__)

_PROGRESS_CHARACTERS = 100_000  # so that its event is never too large for a client
_EVENT_BYTES = 1024 * 1024  # the Python SDK's client fails on a larger event, though it reads JSON of any size
_ENVELOPE_BYTES = 256  # more than the event's own fields and the fixed keys around a result


class CallRequest:
    def __init__(
        self, request: GatewayRequest, message: JsonObject, match: Match, admission: Admission, send: Send
    ) -> None:
        """Raises a Refusal if the caller may not run the operation, or the request is malformed."""
        if match.operation:
            admission.require_scopes(match.operation.scopes)
        if match.name is not None and depth_in(request.headers) > limits.SELF_CALL_DEPTH:
            raise too_deep()
        accepted = accepted_by(request.headers)
        check_call(request, message, match)
        self._request = request
        self._message = message
        self._match = match
        self._admission = admission
        self._accepted = accepted
        self._responder = Responder(send, accepted)
        # A stream is what keeps a long call alive. Anything else is cheaper as JSON.
        self._may_wait = match.operation is not None and not match.operation.block.instant
        self._may_stream = self._may_wait and (accepted.stream_by_name or not accepted.json)

    def start(self) -> Call:
        """Raises a Refusal if nothing has the name that was asked for."""
        kind, name, environment = self._match.kind, self._match.name, self._admission.environment
        assert name is not None
        if (operation := self._match.operation) is None:
            error = kind.not_found(name, environment.caller, self._request.revision)
            raise Refusal(200, error.message, code=error.code, data=error.data, reason=f"unknown_{kind.name}")
        params = self._message["params"]
        return Call(
            operation,
            name,
            kind.arguments_in(params, operation),
            environment,
            progress_sink=self._progress_sink() if self._may_stream else None,
            parent_span=tracing.parent_in(params.get("_meta"), environment.caller.headers),
            fit=self._fit,
        )

    async def answer(self, call: Call) -> None:
        # In older revisions a disconnect does not mean that the client wants the call stopped.
        cancels = self._request.is_modern
        try:
            if self._may_wait or self._admission.environment.has_large_input:
                await self._until_reply_or_disconnect(call)
            else:
                await call.replied()
        finally:
            if not call.reply:
                call.client_left(cancels)
        if (reply := call.fitted_reply) and call.was_cancelled:
            await self.finish(self.cancelled(reply))
        elif reply:
            code = call.failure.code if call.failure else ""
            await self.finish(self.outcome(reply, code, call.operation, call.trace.id))

    def finish(self, outcome: JsonObject) -> Awaitable[None]:
        """`outcome` is the response's `result` or `error` member."""
        response = {"jsonrpc": "2.0", "id": self._message["id"], **outcome}
        return self._responder.finish(compact_json(response).encode(errors="replace"))

    async def _until_reply_or_disconnect(self, call: Call) -> None:
        replied, gone = call.replied(), asyncio.create_task(until_disconnect(self._request))
        try:
            while not replied.done() and not gone.done():
                ended, _ = await asyncio.wait(
                    (replied, gone), timeout=KEEP_ALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if not ended and self._may_stream:
                    await self._responder.send_ahead(KEEP_ALIVE)
        finally:
            gone.cancel()

    def _progress_sink(self) -> ProgressSink | None:
        self._progress_token = progress_token_from_params(self._message["params"])
        return None if self._progress_token is None else self._tell_progress

    async def _tell_progress(self, progress: float, total: float | None, text: str | None) -> None:
        assert self._progress_token is not None
        params = types.ProgressNotificationParams(
            progress_token=self._progress_token,
            progress=progress,
            total=total,
            message=text and shorten(text, _PROGRESS_CHARACTERS),
        )
        notification = types.ProgressNotification(params=params).model_dump(by_alias=True, exclude_none=True)
        data = compact_json({"jsonrpc": "2.0", **notification}).encode(errors="replace")
        await self._responder.send_ahead(event(data))

    def _fit(self, result: Result) -> Result:
        room = None
        # Browsers and Node.js send this header, and the TypeScript SDKs that run there read events of any size.
        if self._responder.settle_form() and "sec-fetch-mode" not in self._request.headers:
            envelope = compact_json([self._message["id"], self._admission.server.server_info_stamp])
            room = _EVENT_BYTES - _ENVELOPE_BYTES - len(envelope.encode())
        return self._match.kind.fit(result, self._request.revision, room)

    def cancelled(self, reply: Result) -> JsonObject:
        """A cancelled request should get no result, but its POST needs an answer. The SDK answers with this code."""
        return {"error": {"code": REQUEST_CANCELLED, "message": reply.text.removeprefix("cancelled: ")}}

    def outcome(self, reply: Result, code: str, operation: Operation, run_id: str) -> JsonObject:
        assert self._match.name is not None
        try:
            outcome = self._match.kind.outcome(reply, code, self._request.revision, operation, self._match.name)
        except ValidationError:
            # Pydantic's message is left out, because it quotes the result.
            logger.error("Run %s gave a result that MCP %s does not allow.", run_id, self._request.revision)
            return {"error": {"code": types.INTERNAL_ERROR, "message": "Handler returned an invalid result"}}
        return self.stamped(outcome, run_id)

    def stamped(self, outcome: JsonObject, run_id: str) -> JsonObject:
        may_link = self._request.is_from_inside and not self._request.scope.get(FROM_OTHER_PROJECT)
        meta: JsonObject = {RUN_ID: run_id} if may_link else {}
        if self._request.is_modern:
            meta[types.SERVER_INFO_META_KEY] = self._admission.server.server_info_stamp
        if meta and "result" in outcome:
            outcome["result"]["_meta"] = meta
        return outcome
