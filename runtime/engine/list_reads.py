"""Follows what a block's Parse steps give through its other steps, to find the elements that it takes for lists."""

from weakref import WeakKeyDictionary

from runtime.document.hints import Hint, hints_at
from runtime.document.jsontext import Json
from runtime.document.problems import Path
from runtime.engine.operation import Operation
from runtime.engine.plan import PASS_THE_MESSAGE_ON, StepPlan
from runtime.engine.script_list_reads import follow_script
from runtime.expressions.list_reads import ListReads, Source, member_of
from runtime.expressions.placeholders import split_template
from runtime.formats.jobs import ListNames

_MOST_CALLS = 200  # Subflows that each call the next twice would take for ever to follow.

known: WeakKeyDictionary[Operation, dict[StepPlan, ListNames]] = WeakKeyDictionary()


def lists_read_from(parse_step: StepPlan, operation: Operation) -> ListNames:
    """It parses each of the block's expressions again, so the answer is kept in `known`."""
    walk = _Walk(parse_step, operation)
    steps: dict[str, Source] = {}
    result = walk.flow(operation.block.on_process, {"steps": steps})
    walk.flow(operation.block.on_exception, {"steps": steps})
    for tool in operation.pipeline.tools:
        if tool.block is operation.block:
            for source in (result, *walk.replies):
                walk.match(source, tool.definition.output_schema)
    found = walk.reads.conclusions()
    known.setdefault(operation, {})[parse_step] = found
    return found


class _Walk:
    def __init__(self, parse_step: StepPlan, operation: Operation) -> None:
        self._parse_step = parse_step
        self._subflows = operation.pipeline.subflows
        self._calls = 0
        self.reads = ListReads()
        self.replies: list[Source] = []

    def flow(self, steps: tuple[StepPlan, ...], names: dict[str, Source]) -> Source:
        """Returns the source of its last message."""
        names = dict(names)
        for step in steps:
            if not step.disabled:
                output = self._step(step, names)
                if isinstance(outputs := names["steps"], dict):
                    outputs[step.name] = output
                # A step that is skipped leaves the message as it was.
                names["message"] = names.get("message") if output is None and step.condition else output
        return names.get("message")

    def _step(self, step: StepPlan, names: dict[str, Source]) -> Source:
        if step.condition:
            self.reads.follow(step.condition, names)
        settings = {key: self._value(value, (key,), step, names) for key, value in step.written.items()}
        if step is self._parse_step:
            return ()
        match step.type.type:
            case "transform":
                return settings.get("value")
            case "script":
                return follow_script(step.written["code"], names, self.reads)
            case "serialize" if step.written.get("format") in ("csv", "xlsx"):
                self.reads.items_of(settings.get("data"))
            case "respond":
                self.replies.append(settings.get("structured"))
            case "forEach":
                item = self.reads.items_of(settings.get("items"))
                return [self.flow(step.flows.get("each", ()), names | {"item": item, "message": item})]
            case "call" if self._calls < _MOST_CALLS and step.subflows:
                self._calls += 1
                [name], given = step.subflows, settings.get("input", names.get("message"))
                return self.flow(self._subflows[name].on_process, {"steps": {}, "args": given, "message": given})
            case "approval":
                self.flow(step.flows.get("notify", ()), names | {"message": {"details": settings.get("details")}})
                return None
            case kind if kind in PASS_THE_MESSAGE_ON:
                return names.get("message")
        outputs = [self.flow(flow, names) for flow in step.flows.values()]
        return next((output for output in outputs if output is not None), None)

    def _value(self, value: Json, path: Path, step: StepPlan, names: dict[str, Source]) -> Source:
        if isinstance(value, dict):
            return {key: self._value(member, (*path, key), step, names) for key, member in value.items()}
        if isinstance(value, list):
            items = [self._value(member, (*path, index), step, names) for index, member in enumerate(value)]
            return items[:1] or None
        if not isinstance(value, str) or Hint.LITERAL in (hints := hints_at(step.type.settings, path)):
            return None
        pieces = [(True, value)] if value.strip() and Hint.CEL in hints else list(split_template(value))
        sources = [self.reads.follow(piece.strip(), names) if dynamic else None for dynamic, piece in pieces]
        return sources[0] if len(sources) == 1 else None

    def match(self, source: Source, schema: Json) -> None:
        """What the output schema calls an array is a list, even if the flow only passes it on."""
        if source is None or not isinstance(schema, dict):
            return
        types = schema.get("type")
        if types == "array" or (isinstance(types, list) and "array" in types and "object" not in types):
            self.match(self.reads.items_of(source), schema.get("items"))
        for key, member in schema.get("properties", {}).items():
            self.match(member_of(source, key), member)
