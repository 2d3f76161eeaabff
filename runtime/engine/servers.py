"""The MCP servers that one run has connected, and which of them each step may use."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator

from runtime.document import limits
from runtime.document.blocks import ON_EXCEPTION
from runtime.engine.run_environment import RunEnvironment
from runtime.engine.trace import StepRecord
from runtime.outbound.mcp.connection import Connection
from runtime.outbound.mcp.own import DEPTH_HEADER, depth_in
from runtime.outbound.mcp.targets import Target
from runtime.outbound.transport import OutboundError

_Place = tuple[StepRecord | None, int | None]  # a container, and one of its turns
_Registered = dict[tuple[str, str], Connection]  # by the step's name and the URL


class Servers:
    def __init__(self, environment: RunEnvironment) -> None:
        self._environment = environment
        self._connections: dict[Target, Connection] = {}
        # Under the step that connected each, and under every container around that step.
        self._registered: dict[_Place, dict[StepRecord, _Registered]] = defaultdict(lambda: defaultdict(dict))

    def connection_to(self, target: Target) -> Connection:
        if target not in self._connections:
            if len(self._connections) >= limits.SERVERS:
                raise OutboundError(f"The run has connected {limits.SERVERS} servers, which is the limit.")
            run = self._environment
            depth = {DEPTH_HEADER: str(depth_in(run.caller.headers) + 1)}
            self._connections[target] = target.connection(
                run.outside, depth, run.stand_ins, run.caller.person, run.attendant is not None, run.caller.identities
            )
        return self._connections[target]

    def register(self, record: StepRecord, connection: Connection) -> None:
        for each in _lineage(record):
            self._registered[each.container, each.turn][each][record.step.name, connection.url] = connection

    def seen_from(self, record: StepRecord) -> list[tuple[str, Connection]]:
        """Oldest first. Another branch's or item's server, which may hold another user's token, is not among them."""
        seen: _Registered = {}
        for own in reversed(list(_lineage(record))):
            for earlier, registered in self._registered.get((own.container, own.turn), {}).items():
                if earlier is not own and (earlier.step.flow == own.step.flow or _handles_errors(own)):
                    for key, connection in registered.items():
                        seen.pop(key, None)
                        seen[key] = connection
        return [(name, connection) for (name, _), connection in seen.items()]

    async def aclose(self) -> None:
        await asyncio.gather(*(connection.aclose() for connection in self._connections.values()))


def _lineage(record: StepRecord | None) -> Iterator[StepRecord]:
    while record:
        yield record
        record = record.container


def _handles_errors(record: StepRecord) -> bool:
    # A branch of a Parallel step can have any name.
    return record.step.flow == ON_EXCEPTION and not (record.container and record.container.step.type.names_its_flows)
