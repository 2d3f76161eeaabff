"""What an expression can read at one place in a block, with the values that the last test run had there."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from builder.editor.assist.replay import RecordedStep, Replay
from runtime.access.caller import Caller
from runtime.document.blocks import Block, PlacedStep, find_block, subflows_reached
from runtime.document.hints import Hint, hints_at
from runtime.document.jsontext import Json, JsonObject
from runtime.document.kinds import KINDS, input_schema_of, split_name
from runtime.document.problems import Path
from runtime.document.question_forms import answer_schema
from runtime.document.schema_references import with_pointers
from runtime.document.schemas import check_schema
from runtime.engine.compile_steps import compile_block
from runtime.engine.lookahead import Lookahead
from runtime.engine.masking.masker import MASK
from runtime.engine.plan import BlockPlan
from runtime.engine.references import FIELDS, WHERE_SET, References, Viewpoint, message_giver, type_of
from runtime.engine.trace import NOT_RUN, time_text
from runtime.expressions.reads import Read
from runtime.expressions.values import ABSENT
from runtime.steps.approval import NOTICE_SCHEMA
from runtime.steps.ask import Ask

_MEANINGS = {
    "args": "the arguments",
    "message": "the last output",
    "steps": "earlier outputs",
    "item": "this turn's item",
    "index": "the turn, from 0",
    "previous": "the last turn's output",
    "error": "the failure",
    "response": "this page's answer",
    "vars": "variables",
    "secrets": "secrets",
    "caller": "who is calling",
    "workflow": "steps by number",
    "tool": "this tool",
    "run": "this run",
}
_SIGN_IN_CLAIMS = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("name", "email", "sub", "preferred_username")}
    | {"groups": {"type": "array", "items": {"type": "string"}}},
}


@dataclass(frozen=True)
class StoredValues:
    """What lies outside the run. No secret's value is ever loaded."""

    variables: Mapping[str, str]
    secret_names: Collection[str]
    gateway: str  # that a test run comes through
    has_sign_in: bool = False


@dataclass(frozen=True)
class Scope:
    block: Block
    viewpoint: Viewpoint
    replay: Replay
    stored: StoredValues
    document: JsonObject = field(default_factory=dict)  # for the subflows that the block calls

    @cached_property
    def steps(self) -> list[PlacedStep]:
        """Those that can be read, the nearest first."""
        return [step for step in reversed(self.block.steps) if self.viewpoint.obstacle(step) is None]

    @cached_property
    def values(self) -> JsonObject:
        """As the engine binds them. What the record does not have is left out."""
        values: JsonObject = {
            "vars": dict(self.stored.variables),
            "secrets": dict.fromkeys(self.stored.secret_names, MASK),
        }
        if (record := self.replay.record) is None:
            return values
        # First, because it settles which turn of a loop the steps below are read from.
        values |= self.replay.names_at(self.viewpoint)
        ran = {step: self.replay.of(step) for step in self.steps}
        credentials = record.get("credentials") or {}
        caller = {
            "id": credentials.get("id")
            or Caller(consumer=credentials.get("key"), claims=credentials.get("claims") or {}).id,
            "consumer": credentials.get("key"),
            "claims": credentials.get("claims") or {},
            "scopes": credentials.get("scopes") or [],
            "gateway": self.stored.gateway,
            "headers": {},
            "scopedToken": MASK,
        }
        kind, name = split_name(record["tool"])
        values |= {
            "args": self.replay.arguments,
            "steps": {step.name: turn.get("output") for step, turn in ran.items() if turn and "output" in turn.facts},
            "workflow": {str(step.number): _as_workflow_step(turn, self.replay.began) for step, turn in ran.items()},
            "caller": caller,
            "tool": {"name": record.get("askedFor") if kind == "resource" else name},
            "run": {"id": record["id"], "sentArgs": record.get("arguments", {})},
        }
        return {name: value for name, value in values.items() if value is not ABSENT}

    def as_seen_by(self, reads: Collection[Read], values: JsonObject) -> JsonObject:
        """The engine leaves `sentArgs` out of `run` unless some step of the call reads it by name."""
        if "run" not in values or all(read.path != ("run",) for read in reads):
            return values
        if _name_sent_arguments(reads) or self._call_names_sent_arguments:
            return values
        return values | {"run": {key: value for key, value in values["run"].items() if key != "sentArgs"}}

    @cached_property
    def _call_names_sent_arguments(self) -> bool:
        start = self.block
        if start.kind == "subflow" and self.replay.record:
            kind, name = split_name(self.replay.record["tool"])
            start = find_block(self.document, KINDS[kind].key(name)) or start
        # A draft may call a subflow that it lacks.
        subflows = defaultdict[str, BlockPlan](lambda: BlockPlan({}, True, (), 0))
        for each in subflows_reached(self.document, start):
            subflows[each.label] = compile_block(References(each, None), [])
        steps = Lookahead(subflows).steps_from(compile_block(References(start, None), []).flows, skips_disabled=True)
        return _name_sent_arguments(read for step in steps for read in step.reads)

    @cached_property
    def schema(self) -> JsonObject:
        """What is known with no test run, as a JSON Schema whose properties are the names in scope."""
        arguments = self.block.source.get("inputSchema")
        if self.block.kind in ("resource", "prompt"):
            arguments = input_schema_of(self.block.kind, self.block.source)
        is_first = self.viewpoint.step.number == 0 and self.viewpoint.step.flow == self.block.lanes[0]
        shapes: JsonObject = {name: _object_of(dict.fromkeys(keys, "")) for name, keys in FIELDS.items()}
        if self.stored.has_sign_in:
            shapes["caller"]["properties"]["claims"] = _SIGN_IN_CLAIMS
        outputs = {step.name: _output_of(step) for step in self.steps}
        shapes["steps"] = {"properties": outputs, "required": list(outputs)}
        shapes["workflow"] = {"properties": {str(step.number): outputs[step.name] for step in self.steps}}
        shapes["args"] = _shape_of(arguments)
        shapes["run"]["properties"]["sentArgs"] = {"type": "object"}
        shapes["message"] = shapes["args"] if is_first and not self.viewpoint.inside else {}
        if not self.viewpoint.inside and (giver := message_giver(self.block, self.viewpoint.step)):
            shapes["message"] = NOTICE_SCHEMA if giver in self.viewpoint.step.lineage else _output_of(giver)
        names = [name for name in _MEANINGS if name not in WHERE_SET or name in self.viewpoint.names]
        return {"properties": {name: shapes.get(name, {}) for name in names}}

    def meaning(self, name: str) -> str:
        return _MEANINGS[name]

    def lacks(self, path: Path) -> str:
        """The start of the path, if the test run never got as far as to have it."""
        name = str(path[0])
        if name not in self.values:
            return name
        if len(path) > 1 and name in ("steps", "vars", "secrets") and path[1] not in self.values[name]:
            return f"{name}.{path[1]}"
        return ""

    def was_cut(self, path: Path) -> bool:
        """Whether the record kept only the start of what the path leads into."""
        step = self.viewpoint.step
        if path[0] in ("steps", "workflow"):
            sources = [each for each in self.steps if len(path) == 1 or str(path[1]) in (each.name, str(each.number))]
            return any(self._was_cut(source, "output") for source in sources)
        if path[0] == "message":
            before = [each for each in self.steps if each.lane == step.lane][:1]
            return self._was_cut(step, "input") or any(self._was_cut(each, "output") for each in before)
        if path[0] == "item":
            loops = [each for each in step.lineage if "item" in type_of(each).names_in_flows]
            firsts = [each for each in self.block.steps if each.container in loops and each.position == 0]
            return any(self._was_cut(each, "input") for each in firsts)
        return path[0] == "args" and "arguments" in (self.replay.record or {}).get("cut", ())

    def _was_cut(self, step: PlacedStep, key: str) -> bool:
        return bool((ran := self.replay.of(step)) and key in ran.facts.get("cut", ()))


@dataclass(frozen=True)
class ArgumentsScope:
    """What a tool's idempotency key can read."""

    input_schema: Json
    steps = ()

    @property
    def values(self) -> JsonObject:
        return {}

    @property
    def schema(self) -> JsonObject:
        return {"properties": {"args": _shape_of(self.input_schema)}}

    def meaning(self, name: str) -> str:
        return _MEANINGS[name]


def _name_sent_arguments(reads: Iterable[Read]) -> bool:
    return any(read.path[:2] == ("run", "sentArgs") for read in reads)


def _shape_of(arguments: Json) -> JsonObject:
    return with_pointers(arguments) if arguments and check_schema(arguments).validator else {}


def _object_of(titles: Mapping[str, str]) -> JsonObject:
    return {"properties": {name: {"title": title} for name, title in titles.items()}, "required": list(titles)}


def _output_of(step: PlacedStep) -> JsonObject:
    if (step_type := type_of(step)) is None:
        return {}
    if step_type is Ask:
        return {"title": step_type.label} | (answer_schema(step.source.get("with", {}).get("schema")) or {})
    properties = {key: {"type": kind} if kind else {} for key, kind in step_type.output_keys.items()}
    for key, value in step.source.get("with", {}).items():
        if isinstance(value, dict) and Hint.OUTPUT in hints_at(step_type.settings, (key,)):
            return {"title": step_type.label} | _written_as(value)
    return {"title": step_type.label, "properties": properties, "required": list(properties)}


def _written_as(template: Json) -> JsonObject:
    """The keys of a template are those of its value. Only an expression with a `?` can leave its key out."""
    if not isinstance(template, dict):
        return {}
    required = [key for key, member in template.items() if not (isinstance(member, str) and "?" in member)]
    properties = {key: _written_as(member) for key, member in template.items()}
    return {"properties": properties, "required": required, "additionalProperties": False}


def _as_workflow_step(ran: RecordedStep | None, run_began: float) -> Json:
    if ran is None or ran.status == "skipped":
        return NOT_RUN
    output, error = ran.get("output"), ran.facts.get("error")
    fields = {} if output is ABSENT else output if isinstance(output, dict) else {"value": output}
    began = run_began + ran.facts["startMs"] / 1000
    context = {
        "status": "completed" if ran.status == "completed" else "failed",
        "startedAt": time_text(began),
        "finishedAt": time_text(began + ran.facts["durationMs"] / 1000),
        "safeError": error and {"code": error.get("code"), "message": error.get("message")},
    }
    return {**fields, "executionContext": context}
