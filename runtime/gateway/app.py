"""A gateway: the ASGI application behind one listening socket."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from runtime.document import limits
from runtime.document.jsontext import JsonObject, compact_json
from runtime.durable.runs import DurableRuns
from runtime.gateway import cors
from runtime.gateway.admission import Admission, AdmissionPolicy
from runtime.gateway.body import SMALL_BYTES, expected_bytes, members_in, read_message, start_of_message
from runtime.gateway.call_checks import check_content_type
from runtime.gateway.calls import CallRequest
from runtime.gateway.cancellations import CANCELLED, Cancellations
from runtime.gateway.capacity import OVERLOADED, Capacity, Slots
from runtime.gateway.catalog import Snapshot
from runtime.gateway.durable_calls import DurableRequest, allowance_for, concerns_a_run
from runtime.gateway.elicitation import question_answered_by
from runtime.gateway.mcp_server import Listen, RequestContext
from runtime.gateway.negotiation import Accepted, Responder, accepted_by
from runtime.gateway.notifications import Listener
from runtime.gateway.oauth import GUESSED_PATHS, METADATA_PATH, no_sign_in
from runtime.gateway.own_runs import OwnRuns
from runtime.gateway.peers import client_address, is_from_within, is_own_host, is_service_name
from runtime.gateway.portal import PORTAL_BODY_BYTES, Portal, is_portal_path, portal_path_for
from runtime.gateway.rate_limits import RateLimits
from runtime.gateway.refusals import Refusal, id_member_for, not_found, too_large
from runtime.gateway.request import GatewayRequest
from runtime.gateway.request_recorder import RequestRecorder
from runtime.gateway.sdk_transport import SdkTransport
from runtime.gateway.shutdown import Shutdown
from runtime.gateway.subscriptions import OwnSubscriptions, Subscriptions
from runtime.gateway.tasks import TASK_METHODS, TaskRequest, check_listen
from runtime.history.recorder import Recorder
from runtime.outbound.addresses import Networks
from runtime.telemetry import metrics

_MCP_PATH = re.compile(r"/mcp/([^/]+)/?")


@dataclass(frozen=True)
class Gateway:
    policy: AdmissionPolicy
    rate_limits: RateLimits
    recorder: Recorder
    capacity: Capacity
    shutdown: Shutdown
    cancellations: Cancellations
    subscriptions: Subscriptions
    runs: DurableRuns
    trusted_proxies: Networks = ()
    portal: Portal | None = None
    peers: Networks | None = None  # None lets in any address
    sdk: SdkTransport = field(default_factory=SdkTransport)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http":
            request = GatewayRequest(scope, receive)
            try:
                try:
                    await self._serve(request, send)
                except Refusal as refusal:
                    await _add_request_id(refusal, request, {})
                    await refusal.response()(scope, receive, send)
            except ClientDisconnect:
                pass

    def max_body_bytes(self, path: str) -> int:
        """For a server that can refuse a body before it stores it."""
        if is_portal_path(path):
            return PORTAL_BODY_BYTES
        try:
            return self.policy.release(_slug_in(path), self.policy.catalog.snapshot).max_request_bytes
        except Refusal:
            return limits.REQUEST_MB * limits.MEGABYTE

    def refuse_body(self, scope: Scope, max_bytes: int, body_start: bytes) -> Response:
        """That server's answer to a body past `max_body_bytes`. `scope` has the path, headers and client."""
        refusal, request = too_large(max_bytes), GatewayRequest(scope)
        refusal.id_member = id_member_for(members_in(body_start), request.headers)
        response = refusal.response()
        with suppress(Refusal):
            if snapshot := self.policy.catalog.snapshot:
                recorder = self._recorder_for(request, self._allowed_address(request), snapshot)
                recorder.refused(refusal)
                if origin := cors.allowed_origin(request.headers, recorder.release.trigger, self.policy.public_url):
                    cors.make_readable(response.headers, origin)
        return response

    def _allowed_address(self, request: GatewayRequest) -> str:
        if self.peers is not None and not is_from_within(self.peers, request.scope, self.trusted_proxies):
            raise Refusal(403, "The internal gateway serves only the internal networks.")
        return client_address(request.scope, self.trusted_proxies)

    def _recorder_for(self, request: GatewayRequest, address: str, snapshot: Snapshot) -> RequestRecorder:
        slug = _slug_in(request.scope["path"])
        release = self.policy.release(slug, snapshot)
        masker = snapshot.environment_of(release.project_id).masker
        return RequestRecorder(self.recorder, masker, self.policy.name, slug, release, address, request.headers)

    async def _serve(self, request: GatewayRequest, send: Send) -> None:
        address = self._allowed_address(request)
        path, host = request.scope["path"], request.headers.get("host", "")
        if not path.startswith("/mcp/") and (response := await self._probe_response(path.rstrip("/"), host)):
            await response(request.scope, request.receive, send)
            return
        snapshot = await self.policy.catalog.ready()
        self._require_own_host(host)
        inner_path = None if path.startswith("/mcp/") else portal_path_for(path, request.headers.joined(), self.policy)
        if self.portal and inner_path:
            request.scope = {**request.scope, "path": inner_path}
            await self.portal(self.policy, address, request, send)
        elif path.startswith("/.well-known/"):
            response = self._well_known(path.rstrip("/"), request, snapshot)
            await response(request.scope, request.receive, cors.readable_by("*", send))
        elif path in GUESSED_PATHS:
            await no_sign_in()(request.scope, request.receive, cors.readable_by("*", send))
        else:
            await self._serve_pipeline(self._recorder_for(request, address, snapshot), request, send)

    def _require_own_host(self, host: str) -> None:
        if not is_own_host(host, self.policy.public_url):
            setting = f"TOOLRAIL_{self.policy.name.upper()}_URL"
            raise Refusal(403, f"This gateway does not answer to that host name. Its name is set by {setting}.")

    async def _probe_response(self, path: str, host: str) -> Response | None:
        """Answers /healthz, /readyz and /metrics."""
        if path == "/healthz":
            return JSONResponse({"status": "ok"})
        if path == "/readyz":
            # The database is not checked: tools answer without it, and all replicas would fail at once.
            return self.shutdown.readiness("" if self.policy.catalog.snapshot else "loading")
        if path == "/metrics" and self.policy.name == "internal":
            if not is_service_name(host):
                self._require_own_host(host)
            return Response(await asyncio.to_thread(metrics.exposition), media_type=metrics.CONTENT_TYPE)
        return None

    def _well_known(self, path: str, request: GatewayRequest, snapshot: Snapshot) -> Response:
        if request.method == "OPTIONS":
            return cors.preflight(request.headers)
        if path == "/.well-known/jwks.json":
            return JSONResponse({"keys": [snapshot.blank.signer.public_jwk]})
        if path.startswith(f"{METADATA_PATH}/"):
            slug = _slug_in(path[max(path.rfind("/mcp/"), 0) :])
            release = self.policy.release(slug, snapshot)
            if release.server and (resource := self.policy.resource(slug, release)).has_metadata:
                return JSONResponse(resource.metadata(release.server.plan.scopes))
        raise not_found()

    async def _serve_pipeline(self, recorder: RequestRecorder, request: GatewayRequest, send: Send) -> None:
        try:
            if origin := cors.allowed_origin(request.headers, recorder.release.trigger, self.policy.public_url):
                send = cors.readable_by(origin, send)
            if origin and request.method == "OPTIONS":
                await cors.preflight(request.headers)(request.scope, request.receive, send)
            else:
                await self._serve_mcp(recorder, request, send)
        except Refusal as refusal:
            if request.method == "POST":
                if recorder.caller is None:
                    await recorder.read_unauthenticated_message(request)
                await _add_request_id(refusal, request, recorder.message)
                recorder.refused(refusal)
            # Sent from here, so that a page on an allowed origin can read the refusal too.
            if refusal.status == 200:
                await Responder(send, Accepted.by(request.headers)).finish(compact_json(refusal.body).encode())
            else:
                await refusal.response()(request.scope, request.receive, send)

    async def _serve_mcp(self, recorder: RequestRecorder, request: GatewayRequest, send: Send) -> None:
        admission = await self.policy.admit(recorder.slug, request)
        recorder.release, recorder.caller = admission.release, admission.environment.caller
        if request.method == "POST":
            await self._serve_post(recorder, admission, request, send)
        elif request.method == "GET" and not request.is_modern and "text/html" not in request.headers.get("accept", ""):
            await self._count(recorder, None)
            listener = Listener(self.policy, recorder.slug, request, admission, recorder.address)
            await listener.serve_get(OwnSubscriptions(self.subscriptions, recorder), send)
        else:
            # DELETE too: no session is kept, and this is how the protocol says that a client cannot end one.
            raise Refusal(405, "This is an MCP server. Give its URL to an MCP client.", {"Allow": "POST"})

    async def _serve_post(
        self, recorder: RequestRecorder, admission: Admission, request: GatewayRequest, send: Send
    ) -> None:
        slots, call = Slots(self.capacity, recorder.slug, request.is_from_inside), None
        try:
            message, size = await self._parse(recorder, request, slots)
            if not request.is_modern and message.get("method") == CANCELLED:
                # Ahead of the limits: a client never sends a cancel again, and it frees more than it takes.
                await self.cancellations.cancel(recorder)
                await Response(status_code=202)(request.scope, request.receive, send)
                return
            if size > SMALL_BYTES:
                admission.environment = replace(admission.environment, has_large_input=True)

            match = admission.server.operations.match(message)
            # A calling flow already holds slots for the reply.
            if match and match.operation and not request.is_from_inside:
                size += match.operation.average_fetched.bytes
            slots.take_for(size)
            is_for_run = match is not None and "id" in message and concerns_a_run(match, message)
            await self._count(recorder, allowance_for(match, request, message) if is_for_run else message.get("method"))
            if match is None:
                await self._serve_other(recorder, admission, request, slots, send)
                return
            if is_for_run:
                durable = DurableRequest(request, recorder, match, admission, send, self._runs_of(admission))
                if await durable.serve(slots, self.policy.catalog, self.cancellations):
                    return

            call_request = CallRequest(request, message, match, admission, send)
            if "id" not in message:
                recorder.ignored()
                await Response(status_code=202)(request.scope, request.receive, send)
                return
            call = call_request.start()
            recorder.started(call)
            # A newer client cancels by hanging up.
            if not request.is_modern and not call.operation.block.instant:
                self.cancellations.follow(recorder, call)
            await call_request.answer(call)
        finally:
            if call and not call.task.done():
                call.task.add_done_callback(lambda _: slots.give_back())
            else:
                slots.give_back()

    async def _parse(self, recorder: RequestRecorder, request: GatewayRequest, slots: Slots) -> tuple[JsonObject, int]:
        """The message, and its size in bytes."""
        max_bytes = recorder.release.max_request_bytes
        try:
            # A small body is read first, so that its refusal can name the request, and history the tool.
            if is_large := (expected := expected_bytes(request, max_bytes)) > SMALL_BYTES:
                slots.take_for(expected)
            recorder.message, size = await read_message(request, max_bytes, is_large)
        except Refusal as refusal:
            if refusal.reason != OVERLOADED:
                await self._count(recorder, None)
            raise
        return recorder.message, size

    def _count(self, recorder: RequestRecorder, method: object) -> Awaitable[None]:
        assert recorder.caller
        return self.rate_limits.count(recorder.release, recorder.caller, recorder.address, method)

    def _runs_of(self, admission: Admission) -> OwnRuns:
        return OwnRuns(self.runs, admission, self.policy.public_url)

    async def _serve_other(
        self, recorder: RequestRecorder, admission: Admission, request: GatewayRequest, slots: Slots, send: Send
    ) -> None:
        """A message that runs no operation."""
        message = recorder.message
        if request.is_modern and message.get("method") in TASK_METHODS and "id" in message:
            responder = Responder(send, accepted_by(request.headers))
            result = await TaskRequest(request, message, admission, self._runs_of(admission)).result()
            response = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            await responder.finish(compact_json(response).encode(errors="replace"))
        elif not request.is_modern and (answered := question_answered_by(message)):
            check_content_type(request)
            slots.stand_by()
            await self._runs_of(admission).take_response(*answered, message)
            await Response(status_code=202)(request.scope, request.receive, send)
        else:
            await self._pass_to_sdk(recorder, admission, request, slots, send)

    async def _pass_to_sdk(
        self, recorder: RequestRecorder, admission: Admission, request: GatewayRequest, slots: Slots, send: Send
    ) -> None:
        async def answer(listen: Listen | None = None) -> None:
            context = RequestContext(
                admission.environment.caller, OwnSubscriptions(self.subscriptions, recorder), listen
            )
            await self.sdk.answer(admission.server, context, request, recorder.message, send)

        if request.is_modern and recorder.message.get("method") == "subscriptions/listen":
            check_listen(recorder.message)
            slots.give_back()  # Streams have limits of their own.
            await Listener(self.policy, recorder.slug, request, admission, recorder.address).serve_listen(answer)
        else:
            await answer()


async def _add_request_id(refusal: Refusal, request: GatewayRequest, message: JsonObject) -> None:
    if request.method == "POST":
        refusal.id_member = id_member_for(message or await start_of_message(request), request.headers)


def _slug_in(path: str) -> str:
    if match := _MCP_PATH.fullmatch(path):
        return match[1].lower()
    raise not_found()
