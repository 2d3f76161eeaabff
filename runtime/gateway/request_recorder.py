"""Records one POST to a pipeline in history, as a call or as a refusal."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.requests import Request

from runtime.access.caller import Caller
from runtime.document.jsontext import Json, JsonObject
from runtime.document.kinds import qualified_name
from runtime.engine.call import Call
from runtime.engine.masking.masker import Masker
from runtime.gateway.body import REFUSED_SECONDS, SMALL_BYTES, expected_bytes, read_message
from runtime.gateway.catalog import LiveRelease
from runtime.gateway.clients import client_of, protocol_of
from runtime.gateway.refusals import Refusal
from runtime.history.entry import Origin, Status
from runtime.history.recorder import Recorder
from runtime.history.refusals import RefusedRequest
from runtime.operations.matching import name_in


@dataclass(slots=True)
class RequestRecorder:
    recorder: Recorder
    masker: Masker
    gateway: str
    slug: str
    release: LiveRelease
    address: str
    headers: Headers
    caller: Caller | None = None  # once it has been let in
    message: JsonObject = field(default_factory=dict)  # once it has been read

    def started(self, call: Call) -> None:
        assert self.caller
        self.recorder.follow(call, self.origin(), self.caller)

    async def read_unauthenticated_message(self, request: Request) -> None:
        """Only to learn what was asked for, so it gets little room and time."""
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(REFUSED_SECONDS):
                expected_bytes(request, SMALL_BYTES)
                self.message, _ = await read_message(request, SMALL_BYTES)

    def refused(self, refusal: Refusal) -> None:
        # To ask for a name that nothing has is the caller's error, and no refusal of the caller.
        status: Status = "error" if refusal.reason.startswith("unknown_") else "refused"
        self._record_refusal(status, refusal.reason, refusal.status, refusal.body)

    def ignored(self) -> None:
        """For a call that was sent as a notification."""
        self._record_refusal("refused", "bad_request", 202, "")

    def _record_refusal(self, status: Status, code: str, http_status: int, reply: Json) -> None:
        message, server = self.message, self.release.server
        name, method = name_in(message), message.get("method")
        match = server.operations.match(message) if server else None
        operation = match.operation if match else None
        asked_for = (operation and operation.name) or name or ""
        arguments = None if name is None else message["params"].get("arguments")
        if match and match.kind.name == "resource" and name is not None:
            # A URI holds the caller's arguments, so an unknown one is a payload too.
            if operation:
                arguments = match.kind.arguments_in(message["params"], operation)
            elif not self.release.trigger.record_payloads:
                asked_for = ""
        request = RefusedRequest(
            origin=self.origin(),
            caller=self.caller,
            method=method if isinstance(method, str) else "",
            tool=qualified_name(match.kind.name, asked_for) if match and asked_for else asked_for,
            is_tool=bool(operation and operation.name),
            arguments=arguments,
            code=code,
            http_status=http_status,
            reply=reply,
            masker=self.masker,
            hidden_arguments=operation.hidden_arguments if operation else None,
            with_payloads=self.release.trigger.record_payloads,
            status=status,
            alias=name if name and operation and operation.kind == "tool" and operation.name not in ("", name) else "",
        )
        self.recorder.record_refusal(request)

    def origin(self) -> Origin:
        client, protocol = client_of(self.headers, self.message), protocol_of(self.headers, self.message)
        release = self.release
        return Origin(release.project_id, self.slug, release.number, self.gateway, self.address, client, protocol)
