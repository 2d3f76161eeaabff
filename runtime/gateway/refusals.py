"""Answers that are given before the MCP SDK sees a request."""

from starlette.responses import JSONResponse, Response

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.outbound.mcp.own import TOO_DEEP

_SERVER_ERROR = -32000
_REASONS = {401: "unauthorized", 403: "forbidden", 406: "not_acceptable", 413: "too_large", 429: "rate_limited"}


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        headers: dict[str, str] | None = None,
        code: int = _SERVER_ERROR,
        reason: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.code = code
        self.reason = reason or _REASONS.get(status, "bad_request" if status < 500 else "unavailable")  # for history
        self.request_id: object = None

    @property
    def body(self) -> JsonObject:
        return {"jsonrpc": "2.0", "id": self.request_id, "error": {"code": self.code, "message": str(self)}}

    def response(self) -> Response:
        return JSONResponse(self.body, self.status, self.headers)


def not_found() -> Refusal:
    return Refusal(404, "There is no MCP server at this address.")


def too_deep() -> Refusal:
    return Refusal(508, TOO_DEEP, reason="too_deep")


def too_large(max_bytes: int) -> Refusal:
    return Refusal(413, f"The request is larger than {max_bytes / limits.MEGABYTE:g} MB, which is the limit.")
