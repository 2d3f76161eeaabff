"""Answers that are given before the MCP SDK sees a request."""

from starlette.responses import JSONResponse, Response

from runtime.document import limits

_SERVER_ERROR = -32000


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, headers: dict[str, str] | None = None, code: int = _SERVER_ERROR
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.code = code
        self.request_id: object = None

    def response(self) -> Response:
        error = {"code": self.code, "message": str(self)}
        return JSONResponse({"jsonrpc": "2.0", "id": self.request_id, "error": error}, self.status, self.headers)


def not_found() -> Refusal:
    return Refusal(404, "There is no MCP server at this address.")


def too_large(max_bytes: int) -> Refusal:
    return Refusal(413, f"The request is larger than {max_bytes / limits.MEGABYTE:g} MB, which is the limit.")
