"""Which arguments a tool's flows read by name, also as `message` and in the subflows that are handed them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from json import loads
from typing import Any

from runtime.document import limits
from runtime.document.blocks import ON_EXCEPTION
from runtime.document.hints import hints_at
from runtime.document.jsontext import compact_json
from runtime.document.problems import Path
from runtime.engine.plan import PASS_THE_MESSAGE_ON, BlockPlan, FlowPlans, OperationPlan, PipelinePlan, StepPlan
from runtime.expressions.templates import TemplateCompiler
from runtime.steps.base import Settings
from runtime.steps.python_source import read_script

# The places in a value that may hold the object whose reads are sought. The empty path is the value itself.
Places = frozenset[Path]

_OUTPUT_SETTING = {"transform": "value", "resolveVariables": "values"}
_FIELD_NAME = re.compile(r"""\.\??(\w+)|(?=['"]([^'"\\]+)\\?['"])""")  # in JSON text: a.name, a.?name or 'name'


def arguments_read(pipeline: PipelinePlan, tool: OperationPlan[Any], place: Path | None) -> set[str]:
    """The names that are read in the object at that place in the arguments. For None, in any object at all."""
    search = _Search(pipeline.subflows, len(place or ()))
    search.block(tool.block, frozenset({place or ()}))
    if place is None:
        return _fields_named(search.steps)
    # A script's reads are traced only one key deep.
    return search.names | _fields_named(step for step in search.steps if place and step.type.type == "script")


def _fields_named(steps: Iterable[StepPlan]) -> set[str]:
    texts = (compact_json([step.written, step.condition]) for step in steps)
    return {dotted or quoted for text in texts for dotted, quoted in _FIELD_NAME.findall(text)}


class _Search:
    def __init__(self, subflows: Mapping[str, BlockPlan], depth: int) -> None:
        self.names: set[str] = set()
        self.steps: list[StepPlan] = []
        # The limit keeps a flow that wraps its message again and again from multiplying the places.
        self._deepest = depth + 3
        self._subflows = subflows
        self._searched: dict[tuple[int, Places], Places] = {}

    def block(self, block: BlockPlan, arguments: Places) -> Places:
        """Returns the places in its output."""
        if (key := (id(block), arguments)) not in self._searched:
            self._searched[key] = self._flows(block.flows, arguments, set(_under(arguments, "args")))
        return self._searched[key]

    def _flows(self, flows: FlowPlans, message: Places, variables: set[Path]) -> Places:
        outputs = Places() if flows else message
        for flow, steps in flows.items():
            current = Places() if flow == ON_EXCEPTION else message
            for step in (step for step in steps if not step.disabled):
                output = self._step(step, current, variables)
                variables |= _under(output, "steps", step.name)
                current = output | current if step.when or step.continue_on_error else output
            outputs |= current
        return outputs

    def _step(self, step: StepPlan, message: Places, variables: set[Path]) -> Places:
        self.steps.append(step)
        kind, in_view = step.type.type, variables | _under(message, "message")
        paths = [read.path for read in step.reads]
        if kind == "script":
            paths += read_script(step.written.get("code", "")).keys_named
        self.names |= {str(path[len(at)]) for at in in_view for path in paths if path[:-1][: len(at)] == at}

        if kind in _OUTPUT_SETTING:
            return frozenset(_places_in(step, _OUTPUT_SETTING[kind], in_view, self._deepest))
        if kind == "call" and (subflow := self._subflows.get(step.written.get("subflow", ""))):
            handed = (
                frozenset(_places_in(step, "input", in_view, self._deepest)) if "input" in step.written else message
            )
            return self.block(subflow, handed)
        if kind == "approval":
            self._flows(step.flows, _under(_places_in(step, "details", in_view, self._deepest), "details"), variables)
            return Places()
        if step.type.flows:
            return self._flows(step.flows, Places() if kind == "forEach" else message, variables)
        return message if kind in PASS_THE_MESSAGE_ON else Places()


def _under(places: Iterable[Path], *start: str) -> Places:
    return frozenset((*start, *place) for place in places)


def _places_in(step: StepPlan, setting: str, in_view: set[Path], deepest: int) -> Iterator[Path]:
    """Where an expression of that setting reads the arguments as a whole, and so may hand them on."""
    for where, path in _placed_reads(step.type.settings, setting, compact_json(step.written.get(setting))):
        for place in in_view:
            if place[: len(path)] == path and len(found := (*where, *place[len(path) :])) <= deepest:
                yield found


@lru_cache(maxsize=limits.STEPS)
def _placed_reads(settings: type[Settings], setting: str, text: str) -> list[tuple[Path, Path]]:
    compiler = TemplateCompiler(lambda path: hints_at(settings, path))
    compiler.value(loads(text), (setting,))
    return [(where[1:], read.path) for where, expression in compiler.expressions for read in expression.reads]
