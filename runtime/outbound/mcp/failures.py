"""Why a request to an MCP server failed, in words, and what that means for a write."""

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten
from runtime.outbound.client import too_large
from runtime.outbound.sdk_transport import fault_in
from runtime.outbound.transport import OutboundError
from runtime.outbound.writes import State

NOT_MCP = "The answer was not valid MCP. Check that the URL is that of a Streamable HTTP server."
_CANNOT_GIVE = {
    "elicitation": (
        "The tool asks the user a question, and this step has nobody to put it to. "
        "Ask it with an Ask step and send the answer as an argument, or use a tool that does not ask."
    ),
    "url": (
        "The tool needs the user to open a page of its own, which a step cannot do. "
        "Use the tool once from an MCP client with the same account, and then try again."
    ),
    "sampling": (
        "The tool asks for the client's model (sampling), which Toolrail never lends. "
        "Give that server a model of its own, or use another tool."
    ),
    "roots": (
        "The tool asks for the client's folders (roots), and Toolrail has none. "
        "Set the folders on that server, or use another tool."
    ),
}


class McpFailure(OutboundError):
    """`effect` is what became of the request. `details` and `code` are for the step's error."""

    def __init__(
        self, message: str, effect: State = "unknown", details: JsonObject | None = None, code: str = "mcp_tool_error"
    ) -> None:
        super().__init__(message)
        self.effect = effect
        self.details = details or {}
        self.code = code


class NotConnected(McpFailure):
    pass


class OutcomeUnknown(McpFailure):
    """A write was sent, and no answer has said what became of it."""


class Refused(McpFailure):
    """The server answered this request with an error, and is not merely busy or out of reach."""

    rpc_code: Json = None


class Unanswered(McpFailure):
    """The tool asked for something that it was not given."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "done")


class TaskEnded(McpFailure):
    """The task has ended without a result that can be used."""


def refused(reason: str, effect: State, rpc_code: Json = None) -> Refused:
    refusal = Refused(f"The server refused: {shorten(reason, 500)}", effect)
    refusal.rpc_code = rpc_code
    return refusal


def unanswered(need: str, question: str = "") -> Unanswered:
    asked = question and f' It asked: "{shorten(question, 500)}"'
    return Unanswered(_CANNOT_GIVE[need] + asked)


def may_pass(failure: McpFailure) -> bool:
    """Whether it is worth polling a task again, as when its server is restarting."""
    from mcp_types import INTERNAL_ERROR

    if status := failure.details.get("status"):
        return bool(status >= 500 or status in (408, 429))
    if isinstance(failure, Refused):
        return bool(failure.rpc_code == INTERNAL_ERROR)
    return not isinstance(failure, Unanswered | TaskEnded) and str(failure) != str(too_large(limits.UPSTREAM_BYTES))


def comes_before_any_tool(code: Json) -> bool:
    """Invalid params does not: servers also give it for a tool that failed half-way, or whose output is invalid."""
    import mcp_types as types

    return code in (
        types.PARSE_ERROR,
        types.INVALID_REQUEST,
        types.METHOD_NOT_FOUND,
        types.HEADER_MISMATCH,
        types.UNSUPPORTED_PROTOCOL_VERSION,
    )


def described(error: BaseException, seconds: float | None) -> McpFailure:
    from mcp import InputRequiredRoundsExceededError
    from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
    from mcp_types import INVALID_REQUEST, PARSE_ERROR

    if fault := fault_in(error):
        return fault if isinstance(fault, McpFailure) else McpFailure(str(fault))
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case TimeoutError():
            return McpFailure(f"The server did not answer within {(seconds or 0) * 1000:.0f} ms.")
        case ConnectionClosedError():
            return McpFailure("The connection ended before the server had answered.")
        case SessionNotFoundError():
            advice = "If it has several replicas, they must share their sessions."
            return McpFailure(f"The server ended the session twice in a row. {advice}", "none")
        case MCPError() if need := _need_in(error.code, error.data):
            return unanswered(need)
        case InputRequiredRoundsExceededError():
            return Unanswered(f"The tool asked for input more than {error.max_rounds} times, which is the limit.")
        case MCPError() if error.code == INVALID_REQUEST:
            # The SDK also gives this code to a request that the server accepted and never answered.
            return refused(error.message, "unknown")
        case MCPError() if error.code != PARSE_ERROR:
            return refused(error.message, "none" if comes_before_any_tool(error.code) else "done", error.code)
    return McpFailure(NOT_MCP)


def _need_in(code: int, data: Json) -> str:
    """What a server that refuses the call says that the client lacks."""
    from mcp_types import MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED

    if code == URL_ELICITATION_REQUIRED:
        return "url"
    needs = data.get("requiredCapabilities") if isinstance(data, dict) else None
    if code != MISSING_REQUIRED_CLIENT_CAPABILITY or not isinstance(needs, dict):
        return ""
    if isinstance(modes := needs.get("elicitation"), dict) and "url" in modes:
        return "url"
    return next((need for need in _CANNOT_GIVE if need in needs), "")
