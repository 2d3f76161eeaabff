"""The tool, resource or prompt under test, and all in its document that the outcome of its tests depends on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from runtime.document.blocks import Block, find_block, subflows_reached
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.kinds import KINDS, qualified_name, scopes_of
from runtime.engine.compile import Compiled, without_tests
from runtime.engine.plan import FlowPlans
from runtime.operations.excerpts import Excerpt, compile_excerpt


@dataclass(frozen=True)
class Subject:
    """An error elsewhere in the document does not stop its tests."""

    whole: JsonObject
    source: JsonObject
    kind: str = "tool"

    @property
    def name(self) -> str:
        return qualified_name(self.kind, self.source["name"])

    @cached_property
    def _block(self) -> Block:
        block = find_block(self.whole, KINDS[self.kind].key(self.source["name"]))
        assert block
        return block

    @cached_property
    def excerpt(self) -> Excerpt:
        return compile_excerpt(self.whole, self._block)

    @property
    def compiled(self) -> Compiled:
        return self.excerpt.compiled

    @cached_property
    def source_text(self) -> str:
        """Its own source and that of the subflows that it calls, as JSON."""
        subflows = {block.label: block.source for block in subflows_reached(self.whole, self._block)}
        return compact_json([without_tests(self.source), subflows])

    @cached_property
    def digest(self) -> bytes:
        """It changes with anything that can change a test's outcome. A key with no scopes of its own holds them all."""
        scopes = sorted(scopes_of(self.whole))
        parts = [self.whole["slug"], self.whole["trigger"].get("timeoutMs"), scopes, self.kind, self.source_text]
        return hashlib.sha256(compact_json(parts).encode()).digest()

    def names_read(self, kind: str, only_required: bool = False) -> list[str]:
        """`kind` is vars or secrets."""
        needs = (need for need in self.compiled.needs if need.kind == kind and (need.required or not only_required))
        return sorted({need.name for need in needs})

    @property
    def reads_any_variable(self) -> bool:
        """As `vars[args.region]` does."""
        plan = self.compiled.require_plan()
        return any(_reads_any_variable(block.flows) for block in (plan.operations[0].block, *plan.subflows.values()))


def _reads_any_variable(flows: FlowPlans) -> bool:
    steps = (step for flow in flows.values() for step in flow)
    return any(("vars",) in step.values_read or _reads_any_variable(step.flows) for step in steps)
