"""The blocks of a draft that can be tested, each compiled by itself."""

from builder.pipelines.checks import installation
from builder.pipelines.destinations import reach
from runtime.document.blocks import Block, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS, qualified_name, split_name
from runtime.document.model import Trigger
from runtime.operations.excerpts import Excerpt, compile_excerpt
from runtime.store.models import Project

TESTABLE = ("main", *KINDS, "default")


def testable_blocks(draft: JsonObject) -> list[Block]:
    return [block for block in blocks_of(draft) if block.kind in TESTABLE]


def name_of(block: Block) -> str:
    """It tells a tool from a resource or a prompt of the same name."""
    return qualified_name(block.kind, block.label) if block.is_operation else block.label


def block_called(draft: JsonObject, qualified: str) -> Block | None:
    """The operation that has this name, or this alias."""
    kind, name = split_name(qualified)
    blocks = (block for block in blocks_of(draft) if block.kind == kind)
    return next((block for block in blocks if name in (block.label, *block.source.get("aliases", ()))), None)


def trigger_of(draft: JsonObject) -> Trigger:
    return Trigger.model_validate(draft.get("trigger") or {})


def excerpt_of(project: Project, document: JsonObject, block: Block) -> Excerpt:
    """Checked against the project's variables and secrets, and the installation's egress rules."""
    return compile_excerpt(document, block, installation(project), reach())
