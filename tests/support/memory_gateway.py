"""A gateway with no database and no socket, called as an ASGI application."""

import asyncio
from dataclasses import dataclass, replace

from runtime.access.key_sets import KeySets
from runtime.gateway.admission import AdmissionPolicy
from runtime.gateway.app import Gateway
from runtime.gateway.cancellations import Cancellations
from runtime.gateway.capacity import Capacity
from runtime.gateway.catalog import Catalog, LiveRelease, Snapshot
from runtime.gateway.mcp_server import McpServer
from runtime.gateway.rate_limits import RateLimits
from runtime.gateway.shutdown import Shutdown
from runtime.history.recorder import Recorder
from tests.support.engine import plan_of


class _Catalog(Catalog):
    async def ready(self):
        return self.snapshot

    def note_use(self, key):
        pass


async def _no_other_replicas(cancel):
    pass


def gateway_for(document, environment, keys=None, runs=None):
    plan, catalog = plan_of(document), _Catalog()
    release = LiveRelease(1, 1, 1, 1, plan.trigger, McpServer(plan, 1))
    environment = replace(environment, signer=replace(environment.signer, pipeline_ids={plan.slug: 1}))
    catalog.replace(Snapshot({plan.slug: release}, keys or {}, {1: environment}, environment))
    policy = AdmissionPolicy("external", "http://127.0.0.1", catalog, KeySets(environment.outside.http))
    cancellations = Cancellations(_no_other_replicas)
    shutdown = Shutdown(catalog, None)
    return Gateway(policy, RateLimits(), Recorder(), Capacity(1000), shutdown, cancellations, None, runs)


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes


async def post(application, path, headers, body):
    """`headers` are pairs, so that one can be sent twice."""
    pairs = [("host", "127.0.0.1"), ("content-length", str(len(body))), *headers]
    scope = {
        "type": "http",
        "method": "POST",
        "path": path,
        "query_string": b"",
        "headers": [(name.encode(), value.encode("latin-1")) for name, value in pairs],
        "client": ("127.0.0.1", 1),
    }
    unread, sent = [{"type": "http.request", "body": body}], []

    async def receive():
        return unread.pop() if unread else await asyncio.Future()

    async def send(message):
        sent.append(message)

    await application(scope, receive, send)
    start, *pieces = sent
    answered = {name.decode(): value.decode() for name, value in start["headers"]}
    return Answer(start["status"], answered, b"".join(piece.get("body", b"") for piece in pieces))
