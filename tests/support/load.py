"""Many callers at once. The client is bare HTTP, so that it leaves the processor to the server."""

import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from urllib.parse import urlsplit

import httptools

from tests.support.clients import MODERN, request_for


@dataclass
class Reply:
    status: int = 0  # stays 0 if the connection failed
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    seconds: float = 0
    ended_at: float = 0  # by time.time()

    @property
    def result(self):
        is_stream = self.headers.get("content-type", "").startswith("text/event-stream")
        return json.loads(self.body.rpartition(b"\ndata:")[2] if is_stream else self.body)["result"]

    @property
    def text(self):
        return self.result["content"][0]["text"]

    @property
    def is_ok(self):
        return self.status == 200 and b'"result"' in self.body and not self.result.get("isError")


def call_bytes(url, name, arguments, era=MODERN, headers=None, **params):
    request = request_for("tools/call", {"name": name, "arguments": arguments, **params}, era, headers)
    parts = urlsplit(url)
    body = json.dumps(request["json"]).encode()
    sent = {"host": parts.netloc, "content-type": "application/json", "content-length": len(body), **request["headers"]}
    lines = [f"POST {parts.path} HTTP/1.1", *(f"{key}: {value}" for key, value in sent.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def call_unread(url, name):
    """A connection on which the reply has begun to arrive."""
    client, parts = socket.socket(), urlsplit(url)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    client.settimeout(60)
    client.connect((parts.hostname, parts.port))
    client.sendall(call_bytes(url, name, {}))
    client.recv(1, socket.MSG_PEEK)
    return client


def read_rest(client):
    """Until the JSON or the connection ends."""
    received = bytearray()
    with suppress(ConnectionError):
        while not received.endswith(b"}}") and (piece := client.recv(2**20)):
            received += piece
    return received


class Line:
    """One kept-alive connection, opened again when the server has closed it. It never sends a request twice."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._wire = None

    async def send(self, request):
        began, reply = time.perf_counter(), Reply()
        try:
            if self._wire is None or self._wire.transport.is_closing():
                _, self._wire = await asyncio.get_running_loop().create_connection(_Wire, "127.0.0.1", self._port)
            reply = await self._wire.exchange(request)
        except OSError as error:
            reply.body = repr(error).encode()
        reply.seconds, reply.ended_at = time.perf_counter() - began, time.time()
        return reply

    def close(self):
        if self._wire:
            self._wire.transport.close()


class _Wire(asyncio.Protocol):
    _answered = None

    def connection_made(self, transport):
        self.transport, self._parser = transport, httptools.HttpResponseParser(self)

    def exchange(self, request):
        self._reply, self._answered = Reply(), asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._answered

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        self._reply.headers[name.decode().lower()] = value.decode()

    def on_body(self, body):
        self._reply.body += body

    def on_message_complete(self):
        self._reply.status = self._parser.get_status_code()
        if not self._parser.should_keep_alive():
            self.transport.close()
        if not self._answered.done():
            self._answered.set_result(self._reply)

    def connection_lost(self, error):
        if self._answered and not self._answered.done():
            self._answered.set_exception(error or ConnectionResetError("closed before the reply"))


async def send_all(url, requests, callers, pause=0, replies=None):
    """Each caller takes the next request when it has its reply. Returns the replies in the order of the requests."""
    numbered, replies = enumerate(requests), {} if replies is None else replies

    async def keep_calling():
        line = Line(url)
        try:
            for number, request in numbered:
                replies[number] = await line.send(request)
                if pause:
                    await asyncio.sleep(pause)
        finally:
            line.close()

    await asyncio.gather(*(keep_calling() for _ in range(callers)))
    return [replies[number] for number in sorted(replies)]


@contextmanager
def under_load(url, request_for_number, callers=4, pause=0.01):
    """Calls until the block ends. Yields the replies by number, as they arrive."""
    replies, finished = {}, threading.Event()
    requests = map(request_for_number, takewhile(lambda _: not finished.is_set(), count()))
    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(asyncio.run, send_all(url, requests, callers, pause, replies))
        try:
            yield replies
        finally:
            finished.set()
        calling.result()
