"""Compiles and runs one block by itself, for the Test panel, saved tests, Chat and a form's test button."""

from dataclasses import dataclass, replace

from runtime.document.blocks import Block, subflows_reached
from runtime.document.jsontext import JsonObject
from runtime.document.model import Tool, Trigger
from runtime.document.schemas import check_schema
from runtime.engine.compile import Compiled, compile_blocks
from runtime.engine.installation import Installation
from runtime.engine.operation import Operation
from runtime.engine.plan import PipelinePlan, ToolPlan
from runtime.engine.workers import Workers
from runtime.operations.prompts import PromptOperation
from runtime.operations.resources import ResourceOperation
from runtime.operations.tools import DefaultRoute, ToolOperation
from runtime.outbound.mcp.addresses import Reach

_ANY_ARGUMENTS: JsonObject = {"type": "object"}


@dataclass(frozen=True)
class Excerpt:
    """A block and the subflows that it calls. An error elsewhere in the document does not stop it from running."""

    block: Block
    compiled: Compiled

    @property
    def plan(self) -> PipelinePlan:
        """Raises InvalidDocument if the excerpt has errors."""
        return self.compiled.require_plan()

    def operation(self, workers: Workers | None = None) -> Operation:
        """What to give to `Call`. A main or bare flow runs as a tool that is named after its key and takes anything."""
        plan = replace(self.plan, workers=workers) if workers else self.plan
        if self.block.kind == "default":
            return DefaultRoute(plan)
        if self.block.kind == "tool":
            return ToolOperation(plan, plan.tools[0])
        if self.block.kind == "resource":
            return ResourceOperation(plan, plan.resources[0])
        if self.block.kind == "prompt":
            return PromptOperation(plan, plan.prompts[0])
        validator = check_schema(_ANY_ARGUMENTS).validator
        assert validator
        tool = Tool(name=self.block.key)
        return ToolOperation(plan, ToolPlan(tool, plan.default_route, _ANY_ARGUMENTS, validator, None))


def compile_excerpt(
    document: JsonObject, block: Block, installation: Installation | None = None, reach: Reach | None = None
) -> Excerpt:
    """`block` is an operation, the default route or the main flow of `document`, or else comes from `bare_flow`."""
    trigger = Trigger.model_validate(document.get("trigger") or {})
    blocks = [block, *subflows_reached(document, block)]
    return Excerpt(block, compile_blocks(document, trigger, blocks, installation, reach))


def bare_flow(key: str, steps: list[JsonObject]) -> Block:
    """Steps that are in no document. The path of a problem in one of them starts with `steps` and its index."""
    return Block("main", key, key, ("steps",), {"steps": steps})
