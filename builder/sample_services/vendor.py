"""A vendor's MCP server, which needs a bearer token. One of its tools reads, and the other gives money away."""

import secrets
import threading
from decimal import Decimal

from builder.sample_services.web import Reply, Request, Routes, json_reply
from runtime.document.jsontext import BadJson, Json, JsonObject, as_text, parse_json
from runtime.document.validator import Validator

_REVISION = "2025-11-25"
_CUSTOMERS = {"C-1": "Northwind Lamps", "C-2": "Harbour Books"}
_CUSTOMER = {"type": "string", "description": "The customer's id, such as C-1."}
_ACCOUNT = {
    "type": "object",
    "properties": {"customer": _CUSTOMER, "name": {"type": "string"}, "credit": {"type": "number"}},
    "required": ["customer", "name", "credit"],
}
TOOLS: list[JsonObject] = [
    {
        "name": "get_account",
        "title": "Get an account",
        "description": "Gives a customer's name, and the credit on their account in dollars.",
        "inputSchema": {"type": "object", "properties": {"customer": _CUSTOMER}, "required": ["customer"]},
        "outputSchema": _ACCOUNT,
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "issue_credit",
        "title": "Issue a credit",
        "description": "Adds credit to a customer's account. It cannot be taken back.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "customer": _CUSTOMER,
                "amount": {"type": "number", "minimum": 0.01, "maximum": 10_000, "description": "In dollars."},
                "reason": {"type": "string", "description": "Shown on the customer's statement."},
            },
            "required": ["customer", "amount"],
        },
        "outputSchema": _ACCOUNT,
        "annotations": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False},
    },
]


class VendorService:
    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.credits: list[tuple[str, Decimal]] = []  # each customer and amount, in order
        self._lock = threading.Lock()

    @property
    def routes(self) -> Routes:
        return {"POST /vendor/mcp": self._answer, "GET /vendor/mcp": self._answer}

    def credits_in_words(self) -> str:
        return ", ".join(f"{amount:.2f} to {customer}" for customer, amount in self.credits[-30:]) or "none"

    def _answer(self, request: Request) -> Reply:
        if request.headers["authorization"] != f"Bearer {self.token}":
            return json_reply({"error": "The token is wrong."}, 401, {"WWW-Authenticate": "Bearer"})
        if request.method != "POST":
            return 405, {"Allow": "POST"}, b""
        try:
            message = parse_json(request.body)
            method, params = message["method"], dict(message.get("params") or {})
        except (BadJson, LookupError, TypeError, ValueError):
            return json_reply({"error": "The body is not a JSON-RPC request."}, 400)
        if "id" not in message:
            return 202, {}, b""
        return json_reply({"jsonrpc": "2.0", "id": message["id"]} | self._outcome(method, params))

    def _outcome(self, method: Json, params: JsonObject) -> JsonObject:
        match method:
            case "initialize":
                info = {"name": "Sample vendor", "version": "1"}
                return {"result": {"protocolVersion": _REVISION, "capabilities": {"tools": {}}, "serverInfo": info}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": TOOLS}}
            case "tools/call" if tool := next((each for each in TOOLS if each["name"] == params.get("name")), None):
                return {"result": self._call(tool, params.get("arguments") or {})}
            case "tools/call":
                return {"error": {"code": -32602, "message": "There is no such tool."}}
        return {"error": {"code": -32601, "message": "There is no such method."}}

    def _call(self, tool: JsonObject, arguments: Json) -> JsonObject:
        if not Validator(tool["inputSchema"]).is_valid(arguments):
            return _text("The arguments do not fit the input schema.") | {"isError": True}
        if (customer := arguments["customer"]) not in _CUSTOMERS:
            return _text(f"There is no such customer. Try {' or '.join(_CUSTOMERS)}.") | {"isError": True}
        with self._lock:
            if tool["name"] == "issue_credit":
                self.credits.append((customer, Decimal(as_text(arguments["amount"]))))
            credit = sum(amount for owner, amount in self.credits if owner == customer)
        account = {"customer": customer, "name": _CUSTOMERS[customer], "credit": float(credit)}
        return _text(as_text(account)) | {"structuredContent": account}


def _text(text: str) -> JsonObject:
    return {"content": [{"type": "text", "text": text}]}
