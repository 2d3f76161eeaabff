"""A payment provider's API. It pays once for each Idempotency-Key, and does not know what an order cost."""

import secrets
import threading

from builder.sample_services.web import Reply, Request, Routes, json_reply
from runtime.document.jsontext import BadJson, JsonObject, parse_json

_REQUIRED = {"order", "amount", "currency"}


class PaymentService:
    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.requests: list[JsonObject] = []  # each valid one, repeats included
        self.refunds: dict[str, JsonObject] = {}  # by key
        self._lock = threading.Lock()

    @property
    def routes(self) -> Routes:
        return {"POST /payments/refunds": self._refund}

    def refunds_in_words(self) -> str:
        return ", ".join(map("{amount} {currency} for {order}".format_map, list(self.refunds.values())[-30:])) or "none"

    def _refund(self, request: Request) -> Reply:
        if request.headers["authorization"] != f"Bearer {self.token}":
            return json_reply({"error": "The token is wrong."}, 401)
        try:
            sent = parse_json(request.body)
        except BadJson:
            sent = None
        if not (key := request.headers["idempotency-key"]) or not isinstance(sent, dict) or _REQUIRED - sent.keys():
            return json_reply({"error": "Send order, amount, currency and the header Idempotency-Key."}, 400)
        with self._lock:
            self.requests.append(sent)
            if sent.get("paidWith") == "voucher":
                return json_reply({"error": "An order that was paid with a voucher cannot be refunded."}, 422)
            refund = self.refunds.setdefault(key, sent | {"id": f"rf_{secrets.token_hex(4)}"})
        return json_reply({"id": refund["id"]}, 201)
