"""Carries the changes of a description or a server into a tool that the user may have edited since it was imported.

Three versions are compared: `base` is what the last import made, `mine` is the tool in the draft, and `new` is what its
source gives now. Steps are paired by their ids, so one that was renamed or moved into a Retry is still found.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

from builder.edits.merge import merge
from builder.edits.references import rewrite_references
from builder.ids.documents import ID_KEY, new_id
from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, steps_within
from runtime.document.described_types import with_types_described
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.problems import Path

ABSENT: Json = object()
_MADE_BY_THE_IMPORT = ("title", "description", "inputSchema", "outputSchema", "annotations")
_SETTINGS = ("when", "note", "with")
_NESTING = ("properties", "items", "additionalProperties", "anyOf")
_ARGUMENT = re.compile(r"""\bargs(?:\.\??(\w+)|\[\??\\?['"]([^'"\\]+))""")
# The result steps of imports that left no record, each of which today's import improves on.
_FORMER_RESULTS = (
    "{{ message.body }}",
    "{{ message.body == null ? {} : message.body }}",
    "{{ message.body == null ? {'status': message.status} : message.body }}",
)


@dataclass(frozen=True)
class Difference:
    path: Path  # from the tool, with its steps under "steps" by name
    mine: Json  # either may be ABSENT
    new: Json


@dataclass(frozen=True)
class Merged:
    tool: JsonObject
    base: JsonObject  # for the next update
    changes: list[Difference]
    conflicts: list[Difference]
    is_held: bool  # none of `changes` is made, because they would be wrong without those in conflict


def merge_tool(base: JsonObject | None, mine: JsonObject, new: JsonObject, takes_new: bool) -> Merged:
    """`takes_new` settles the conflicts. Without a `base`, every difference may be the user's, and so is a conflict."""
    is_recorded, tool, new = base is not None, deepcopy(mine), deepcopy(new)
    base = deepcopy(base) if base else _presumed_base(tool, new)
    steps = _paired_steps(base, tool)
    for step in _steps_of(new):
        step[ID_KEY] = steps.get(step["name"], {}).get(ID_KEY) or new_id()
    before = _parts(tool, steps)
    was, now = (_parts(each, {step["name"]: step for step in _steps_of(each)}) for each in (base, new))
    _leave_out_what_no_longer_applies(was, before, now, tool)
    if is_recorded:
        merged, paths = merge(was, now, before) if takes_new else merge(was, before, now)
        conflicts = [Difference(path, _at(before, path), _at(now, path)) for path in paths]
    else:
        merged, conflicts = _merge_unrecorded(before, now, takes_new)
    _write(tool, steps, merged)
    added = _with_new_steps(tool, base, mine, new, steps.get("request", {}).get("name", "request"))
    changes = [*_differences(before, merged), *added]
    if not takes_new:
        # An argument must not outlive its place in the request, nor a step the argument that it reads.
        lost = _arguments_of(base) - _arguments_of(new)
        stranded = _arguments_read(tool) - _arguments_of(tool) - (_arguments_read(mine) - _arguments_of(mine))
        for name in sorted(stranded := stranded | (lost & _arguments_of(tool))):
            path = ("inputSchema", "properties", name)
            if all(each.path != path for each in conflicts):
                conflicts.append(Difference(path, _at(mine, path), _at(new, path)))
        # Suppose that the user fixed the value of `tenant`, which the API now calls `tenant_id`. If the rest were
        # merged, the new argument would let the model choose it.
        weighty = [each for each in conflicts if each.path[0] == "steps" or not is_recorded]
        if stranded or any(map(_decides_request, weighty)):
            return Merged(mine, base, changes, conflicts, is_held=True)
    return Merged(tool if changes else mine, new, changes, conflicts, is_held=False)


def definition_changes(before: JsonObject, after: JsonObject) -> list[Difference]:
    """In all but the flows. `mine` is the value before."""
    return list(_differences(_parts(before, {}), _parts(after, {})))


def _decides_request(difference: Difference) -> bool:
    is_text = all(each is ABSENT or isinstance(each, str) for each in (difference.mine, difference.new))
    is_wording = difference.path[-1] in ("title", "description", "note") and is_text
    return not is_wording and difference.path[0] != "outputSchema"


def _steps_of(tool: JsonObject) -> list[JsonObject]:
    return [step for lane in (ON_PROCESS, ON_EXCEPTION) for step in steps_within(_lane(tool, lane))]


def _lane(tool: JsonObject, lane: str) -> list[JsonObject]:
    steps: list[JsonObject] = tool.get("flows", {}).get(lane, [])
    return steps


def _paired_steps(base: JsonObject, tool: JsonObject) -> dict[str, JsonObject]:
    """The tool's steps, by the names that the import gave them."""
    own = _steps_of(tool)
    by_id, by_name = {step.get(ID_KEY): step for step in own}, {(step.get("name"), step["type"]): step for step in own}
    pairs = (
        (made, by_id.get(made.get(ID_KEY, "")) or by_name.get((made["name"], made["type"]))) for made in _steps_of(base)
    )
    return {made["name"]: step for made, step in pairs if step}


def _parts(tool: JsonObject, steps: dict[str, JsonObject]) -> JsonObject:
    """What an import decides, in a form whose members can be merged one by one."""
    parts = {key: tool[key] for key in _MADE_BY_THE_IMPORT if key in tool}
    if isinstance(schema := parts.get("inputSchema"), dict) and isinstance(schema.get("required", []), list):
        parts["inputSchema"] = schema | {"required": dict.fromkeys(map(str, schema.get("required", [])), True)}
    settings = {name: {key: step[key] for key in ("type", *_SETTINGS) if key in step} for name, step in steps.items()}
    return parts | {"steps": settings}


def _leave_out_what_no_longer_applies(was: JsonObject, mine: JsonObject, now: JsonObject, tool: JsonObject) -> None:
    """Makes those parts of `now` as they were, so that they do not count as changes."""
    for name in was["steps"].keys() | now["steps"].keys():
        kinds = {side["steps"].get(name, {}).get("type") for side in (was, now)}
        if len(kinds) > 1 or (name != "request" and name not in mine["steps"]):
            _copy(name, was["steps"], now["steps"])
    last = [*_lane(tool, ON_PROCESS)[-1:], {}][0]
    result = was["steps"].get("result", {})
    if mine["steps"].get("result") != result or last.get("with") != result.get("with"):
        # The tool no longer returns the API's reply as it is.
        _copy("outputSchema", was, now)
        _copy("result", was["steps"], now["steps"])


def _copy(key: str, source: JsonObject, target: JsonObject) -> None:
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _write(tool: JsonObject, steps: dict[str, JsonObject], parts: JsonObject) -> None:
    for key in _MADE_BY_THE_IMPORT:
        _copy(key, parts, tool)
    if isinstance(schema := tool.get("inputSchema"), dict) and isinstance(schema.get("required"), dict):
        required = [name for name in schema["required"] if name in _arguments_of(tool)]
        tool["inputSchema"] = schema | {"required": required}
        if not required:
            del tool["inputSchema"]["required"]
    for name, step in steps.items():
        for key in _SETTINGS:
            _copy(key, parts["steps"][name], step)


def _with_new_steps(
    tool: JsonObject, base: JsonObject, mine: JsonObject, new: JsonObject, request_name: str
) -> list[Difference]:
    """Where the import now makes other steps, they replace a flow that the user has left alone."""
    changes = []
    for lane in (ON_PROCESS, ON_EXCEPTION):
        was, own, now = ([(step.get("name"), step["type"]) for step in _lane(each, lane)] for each in (base, mine, new))
        start = 1 if lane == ON_PROCESS else 0  # the request has been merged already
        kept, made = ([step | {ID_KEY: ""} for step in _lane(each, lane)[start:]] for each in (mine, base))
        if own == was != now and kept == made:
            for step in (steps := deepcopy(_lane(new, lane)[start:])):
                rewrite_references(step, {"request": request_name}, {})
            tool.setdefault("flows", {})[lane] = _lane(tool, lane)[:start] + steps
            changes.append(Difference((lane,), [name for name, _ in own], [name for name, _ in now]))
    return changes


def _presumed_base(tool: JsonObject, new: JsonObject) -> JsonObject:
    """The parts of a tool with no record that an import could have made."""
    steps = _steps_of(tool)
    requests = [step for step in steps if step["type"] == "http"]
    request = next((step for step in requests if step.get("name") == "request"), None) or next(iter(requests), None)
    made = [request | {"name": "request"}] if request else []
    for step in (each for each in steps if each.get("name") == "result"):
        is_picture = "{{ message.body.data }}" in compact_json(step.get("with"))
        known = (*_FORMER_RESULTS, _lane(new, ON_PROCESS)[-1]["with"]["value"])
        made += [step] if is_picture or step.get("with", {}).get("value") in known else []
    names = {step["name"] for step in _lane(new, ON_EXCEPTION)}
    failing = [step for step in _lane(tool, ON_EXCEPTION) if step.get("name") in names]
    return deepcopy(tool | {"flows": {ON_PROCESS: made, ON_EXCEPTION: failing}})


def _merge_unrecorded(mine: JsonObject, now: JsonObject, takes_new: bool) -> tuple[JsonObject, list[Difference]]:
    """How the reply is handled is renewed without asking, because the former way can fail a call that worked."""
    renewed = deepcopy(mine)
    if "result" in mine["steps"]:
        renewed["steps"]["result"] = now["steps"]["result"]
    if "request" in mine["steps"]:
        renewed["steps"]["request"].setdefault("with", {})["allowUnreadableBody"] = True
    own, described = mine.get("outputSchema"), now.get("outputSchema")
    if isinstance(own, dict) and described and own != described:
        # The user may have corrected it, so only the form of its types changes and the fields that it lacks are added.
        renewed["outputSchema"], _ = merge({}, with_types_described(own), described)
    now = {key: value for key, value in now.items() if key != "outputSchema" or key in mine}
    return now if takes_new else renewed, [each for each in _differences(renewed, now) if not _is_only_deeper(each)]


def _is_only_deeper(difference: Difference) -> bool:
    """A large output schema is cut to a size, and not every version cuts it in the same place."""
    return difference.path[0] == "outputSchema" and difference.path[-1] in _NESTING and difference.new is ABSENT


def _differences(mine: Json, new: Json, path: Path = ()) -> Iterator[Difference]:
    if isinstance(mine, dict) and isinstance(new, dict):
        for key in mine | new:
            yield from _differences(mine.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif mine is ABSENT or new is ABSENT or compact_json(mine) != compact_json(new):
        yield Difference(path, mine, new)


def _at(value: Json, path: Path) -> Json:
    for key in path:
        value = value.get(key, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def _arguments_of(tool: JsonObject) -> set[str]:
    return set(found) if isinstance(found := _at(tool, ("inputSchema", "properties")), dict) else set()


def _arguments_read(tool: JsonObject) -> set[str]:
    return {dotted or quoted for dotted, quoted in _ARGUMENT.findall(compact_json(tool.get("flows", {})))}
