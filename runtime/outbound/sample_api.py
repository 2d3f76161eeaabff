"""The billing and catalogue API that the examples call. It answers inside the process, and keeps no data."""

import hashlib
from collections import OrderedDict

import httpx2

from runtime.document.jsontext import BadJson, JsonObject, parse_json

# No name under .invalid ever resolves (RFC 6761), so this hides no real server.
HOST = "sample-api.toolrail.invalid"

_PAGE_SIZE = 10
_PRODUCTS: list[JsonObject] = [
    {"sku": f"{kind[:3].upper()}-{colour[:3].upper()}", "name": f"{colour} {kind}", "price": price, "stock": stock % 7}
    for kind, price in (("mug", "9.50"), ("lamp", "49.00"), ("chair", "149.90"), ("desk", "1000.00"), ("rug", "75.25"))
    for stock, colour in enumerate(("black", "blue", "green", "red", "white"), start=len(kind))
]
_keys_seen: OrderedDict[str, None] = OrderedDict()


async def answer(request: httpx2.Request) -> httpx2.Response:
    if (request.method, request.url.path) == ("GET", "/products"):
        return _products(request.url.params.get("cursor", "after-0").removeprefix("after-"))
    if (request.method, request.url.path) == ("POST", "/refunds"):
        try:
            sent = parse_json(await request.aread())
        except BadJson:
            sent = None
        return _refund(sent if isinstance(sent, dict) else {}, request.headers.get("idempotency-key", "")[:200])
    return httpx2.Response(404, json={"error": "The sample API has GET /products and POST /refunds."})


def _products(cursor: str) -> httpx2.Response:
    if not cursor.isdecimal() or len(cursor) > 3:
        return httpx2.Response(400, json={"error": "The cursor is not valid."})
    start, end = int(cursor), int(cursor) + _PAGE_SIZE
    following = f"after-{end}" if end < len(_PRODUCTS) else None
    return httpx2.Response(200, json={"products": _PRODUCTS[start:end], "next": following})


def _refund(sent: JsonObject, key: str) -> httpx2.Response:
    if not key or "order" not in sent or "amount" not in sent:
        return httpx2.Response(400, json={"error": "Send order, amount and the header Idempotency-Key."})
    if sent.get("paidWith") == "voucher":
        return httpx2.Response(422, json={"error": "An order that was paid with a voucher cannot be refunded."})
    # Each refund's first attempt fails, so that a Retry step has work to do.
    if key not in _keys_seen:
        _keys_seen[key] = None
        if len(_keys_seen) > 10_000:
            _keys_seen.popitem(last=False)
        return httpx2.Response(503, json={"error": "Busy. Try again."})
    return httpx2.Response(201, json={"id": f"rf_{hashlib.sha256(key.encode()).hexdigest()[:8]}"})
