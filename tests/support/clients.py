"""The official MCP client, and bare HTTP for what that client cannot send."""

import json
import queue
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.subscriptions import event_from_wire

from tests.support.installation import plain_client

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
ERAS = [LEGACY, MODERN]


class OfficialClient:
    def __init__(self, portal, client, notifications):
        self._portal = portal
        self.client = client
        self._notifications = notifications

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def call(self, name, arguments=None, **options):
        return self._portal.call(partial(self.client.call_tool, name, arguments or {}, **options))

    def text(self, name, arguments=None):
        return self.call(name, arguments).content[0].text

    def ask(self, method, *arguments):
        """Calls any method of the client, such as read_resource."""
        return self._portal.call(getattr(self.client, method), *arguments)

    @contextmanager
    def subscribed(self, *uris):
        """Yields a function that waits for the next change to any list, or to one of those resources."""
        if self.client.protocol_version == MODERN:
            lists = {f"{kind}_list_changed": True for kind in ("tools", "resources", "prompts")}
            listening = self.client.listen(**lists, resource_subscriptions=uris)
            with self._portal.wrap_async_context_manager(listening) as events:
                yield lambda: self._portal.start_task_soon(events.__anext__).result(30)
        else:
            for uri in uris:
                self._send(mcp.types.SubscribeRequest(params={"uri": uri}))
            yield lambda: self._notifications.get(timeout=30)

    def unsubscribe(self, uri):
        self._send(mcp.types.UnsubscribeRequest(params={"uri": uri}))

    def _send(self, request):
        """The client's own methods for these requests warn that they are only for older servers."""
        self._portal.call(self.client.session.send_request, request, mcp.types.EmptyResult)

    @contextmanager
    def listening(self):
        """Yields a function that waits until the client is told that the tool list changed."""
        if self.client.protocol_version == MODERN:
            with self._portal.wrap_async_context_manager(self.client.listen(tools_list_changed=True)) as events:
                yield lambda: self._portal.start_task_soon(events.__anext__).result(30)
        else:
            yield lambda: self._notifications.get(timeout=30)


@contextmanager
def official_client(url, era=MODERN, headers=None, hooks=None, on_question=None):
    """`hooks` are httpx's event hooks. `on_question` takes an elicitation's parameters, and gives its result."""
    notifications = queue.Queue()

    async def on_message(message):
        sent = {} if isinstance(message, Exception) else message.model_dump(exclude_none=True)
        if change := event_from_wire(sent.get("method"), sent.get("params")):
            notifications.put(change)

    async def elicit(context, params):
        return on_question(params)

    @asynccontextmanager
    async def connect():
        async with httpx2.AsyncClient(
            headers=headers, trust_env=False, verify=False, timeout=60, event_hooks=hooks
        ) as http:
            transport = streamable_http_client(url, http_client=http)
            mode = "auto" if era == MODERN else "legacy"
            options = {"message_handler": on_message, "elicitation_callback": on_question and elicit}
            async with mcp.Client(transport, mode=mode, cache=None, **options) as client:
                assert client.protocol_version == era
                yield client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as client:
        yield OfficialClient(portal, client, notifications)


def request_for(method, params=None, era=MODERN, headers=None):
    """The `json` and `headers` of one JSON-RPC request."""
    params = dict(params or {})
    sent = {"accept": "application/json, text/event-stream", "mcp-protocol-version": era}
    if era == MODERN:
        meta = {"io.modelcontextprotocol/protocolVersion": era, "io.modelcontextprotocol/clientCapabilities": {}}
        params["_meta"] = meta | params.get("_meta", {})
        name = params.get("name", params.get("uri", params.get("taskId")))
        sent |= {"mcp-method": method} | ({} if name is None else {"mcp-name": name})
    return {"json": {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, "headers": sent | (headers or {})}


def rpc(url, method, params=None, era=MODERN, headers=None):
    with plain_client() as client:
        return client.post(url, **request_for(method, params, era, headers))


def call_tool(url, name, arguments=None, era=MODERN, headers=None):
    return rpc(url, "tools/call", {"name": name, "arguments": arguments or {}}, era, headers)


def message_of(response):
    if response.headers["content-type"].startswith("text/event-stream"):
        return json.loads([line for line in response.text.splitlines() if line.startswith("data:")][-1][5:])
    return response.json()


def text_of(response):
    return message_of(response)["result"]["content"][0]["text"]


@contextmanager
def notification_stream(url, era, headers=None):
    """Yields the response, still streaming."""
    if era == MODERN:
        method, sent = "POST", request_for("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    else:
        method, sent = "GET", {"headers": {"accept": "text/event-stream", "mcp-protocol-version": era}}
    sent["headers"] |= headers or {}
    with plain_client() as client, client.stream(method, url, **sent) as response:
        yield response
