"""The servers that a step can call, and their tools."""

from dataclasses import dataclass

from asgiref.sync import async_to_sync

from builder.models import User
from builder.pipelines.pins import pins_of
from builder.testing.following import environment_for
from runtime.access.caller import Caller
from runtime.document.blocks import Block, PlacedStep, blocks_of, find_block
from runtime.document.jsontext import JsonObject
from runtime.operations.probe import discover_tools
from runtime.steps.call import CallSubflow
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.store.models import Pipeline


@dataclass(frozen=True)
class Servers:
    by_name: dict[str, tuple[Block, PlacedStep]]
    any_name: bool = False  # in a subflow, whose caller may not be written yet

    @property
    def names(self) -> list[str]:
        return list(self.by_name)


def servers_for(document: JsonObject, block_key: str, step_name: str) -> Servers:
    block = find_block(document, block_key)
    if block is None or (step := block.step(step_name)) is None:
        return Servers({})
    reached = [(block, earlier) for earlier in block.steps[: step.number]]
    others = [other for other in blocks_of(document) if other.key != block.key and other.kind != "disconnected"]
    subflows = {other.label: other for other in others if other.kind == "subflow"}
    # The list grows as it is read, so it takes in what those subflows call in turn.
    for _, each in reached:
        name = each.source.get("with", {}).get("subflow") if each.source["type"] == CallSubflow.type else None
        if isinstance(name, str) and (called := subflows.pop(name, None)):
            reached += [(called, inner) for inner in called.steps]
    if block.kind == "subflow":
        reached += [(other, each) for other in others for each in other.steps]
    by_name: dict[str, tuple[Block, PlacedStep]] = {}
    for owner, each in reached:
        if each.source["type"] == ConnectMcpServer.type:
            by_name.setdefault(each.name, (owner, each))
    return Servers(by_name, block.kind == "subflow")


def tools_of(pipeline: Pipeline, block: Block, connect: PlacedStep, user: User) -> list[JsonObject]:
    """Raises StepError, masked."""
    pins = pins_of(pipeline)
    environment = environment_for(pipeline.project_id, Caller(is_test=True, tester=user.subject))
    return async_to_sync(discover_tools)(pipeline.slug, block, connect, environment, pins)
