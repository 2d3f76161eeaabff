"""What the protocol requires of a request that runs an operation, checked in the same order as the SDK's server.

tests/gateway/test_against_sdk.py compares the two.
"""

import mcp_types as types
from mcp.shared import inbound
from mcp_types.methods import validate_client_request
from pydantic import ValidationError

from runtime.document.jsontext import JsonObject
from runtime.gateway.negotiation import JSON
from runtime.gateway.refusals import Refusal
from runtime.gateway.request import GatewayRequest
from runtime.operations.matching import Match


def check_call(request: GatewayRequest, message: JsonObject, match: Match) -> None:
    """Raises a Refusal. A message with no id is a notification, of which only the envelope is checked."""
    check_content_type(request)
    _check_envelope(message, request.is_modern)
    if "id" not in message:
        if request.is_modern:
            _refuse(inbound.unsupported_protocol_version_rejection(request.revision))
        return
    if request.is_modern:
        _check_headers(request, message)
        _check_argument_headers(request, message, match)
    params = message.get("params")
    try:
        validate_client_request(match.kind.method, request.revision, params)
        match.kind.params_type.model_validate(params, by_name=False)
    except ValidationError:
        status = 400 if request.is_modern and not _has_valid_meta(params, request.revision) else 200
        raise Refusal(status, "Invalid request parameters", code=types.INVALID_PARAMS, data="") from None


def check_extension_request(request: GatewayRequest, message: JsonObject, name_param: str) -> None:
    """The same for a method that the SDK does not know. The Mcp-Name header repeats `name_param`."""
    check_content_type(request)
    _check_envelope(message, is_modern=True)
    _check_headers(request, message, name_param)


def check_content_type(request: GatewayRequest) -> None:
    """A web page can post other types to any address without asking first."""
    content_type = request.headers.get("content-type", "")
    if content_type == JSON:
        return
    problem = f"Content-Type must be {JSON}."
    if not content_type.lower().startswith(JSON):
        raise Refusal(400, problem, code=types.INVALID_REQUEST)
    if not request.is_modern and JSON not in map(str.strip, content_type.partition(";")[0].split(",")):
        raise Refusal(415, problem, code=types.INVALID_REQUEST)


def _check_envelope(message: JsonObject, is_modern: bool) -> None:
    try:
        (types.JSONRPCRequest if "id" in message else types.JSONRPCNotification).model_validate(message)
    except ValidationError:
        expected = "request or notification object" if is_modern else "message"
        raise Refusal(400, f"Body must be a single JSON-RPC {expected}", code=types.INVALID_REQUEST) from None


def _check_headers(request: GatewayRequest, message: JsonObject, name_param: str | None = None) -> None:
    """From 2026-07-28, headers repeat parts of the body for proxies to route by, and must agree with it."""
    headers = request.headers
    if headers.has_repeats and (repeated := inbound.find_duplicated_routing_header(headers.items())):
        raise Refusal(400, f"{repeated} header appears more than once", code=types.HEADER_MISMATCH)
    verdict = inbound.classify_inbound_request(message, headers=headers.first, name_param=name_param)
    if isinstance(verdict, inbound.InboundLadderRejection):
        _refuse(verdict)


def _check_argument_headers(request: GatewayRequest, message: JsonObject, match: Match) -> None:
    if match.operation and (schema := match.kind.schema_with_headers(match.operation)):
        arguments = message["params"].get("arguments")
        if isinstance(arguments, dict | None):
            _refuse(inbound.validate_mcp_param_headers(schema, arguments or {}, request.headers))


def _refuse(rejection: inbound.InboundLadderRejection | None) -> None:
    if rejection:
        status = inbound.ERROR_CODE_HTTP_STATUS[rejection.code]
        raise Refusal(status, rejection.message, code=rejection.code, data=rejection.data)


def _has_valid_meta(params: JsonObject | None, revision: str) -> bool:
    try:
        validate_client_request("server/discover", revision, params)  # a method that has no other parameter
        types.RequestParams.model_validate(params, by_name=False)
    except ValidationError:
        return False
    return True
