"""Adding, changing and removing saved tests, and keeping them true to their steps' names.

`tool` is a qualified name, so it may be that of a resource or a prompt.
"""

from collections.abc import Callable, Mapping

from builder.edits import EditRefused
from builder.edits.key_paths import rewrite_expression
from runtime.document.blocks import Block, blocks_of, find_block, subflow_key
from runtime.document.jsontext import Json, JsonObject
from runtime.document.kinds import KINDS, disconnected_operation, split_name
from runtime.document.problems import Path
from runtime.document.saved_tests import INTO, NAME_LENGTH

# These keys of a test or a recording point into the tool or the test, and would point at nothing if they were masked.
_NOT_DATA = ("recorded", "step", "turns", "decimals", "calledAs", "unsetSecrets", "now")


def require_operation(document: JsonObject, tool: str) -> Block:
    kind, name = split_name(tool)
    if block := find_block(document, KINDS[kind].key(name)):
        return block
    raise EditRefused(f"The draft has no {kind} named {name}.")


def tests_of(document: JsonObject, tool: str) -> list[JsonObject]:
    return list(require_operation(document, tool).source.get("tests", []))


def require_test(document: JsonObject, tool: str, name: str) -> JsonObject:
    if test := next((test for test in tests_of(document, tool) if test["name"] == name), None):
        return dict(test)
    raise EditRefused(f"{tool} has no test named {name}.")


def add_test(document: JsonObject, tool: str, test: JsonObject) -> JsonObject:
    return _with_tests(document, tool, [*tests_of(document, tool), test])


def replace_test(document: JsonObject, tool: str, name: str, test: JsonObject) -> JsonObject:
    require_test(document, tool, name)
    tests = tests_of(document, tool)
    return _with_tests(document, tool, [test if each["name"] == name else each for each in tests])


def remove_test(document: JsonObject, tool: str, name: str) -> JsonObject:
    require_test(document, tool, name)
    return _with_tests(document, tool, [each for each in tests_of(document, tool) if each["name"] != name])


def with_tests_masked(document: JsonObject, mask: Callable[[Json], Json]) -> JsonObject:
    """Those of disconnected blocks too."""

    def masked_data(part: JsonObject) -> JsonObject:
        return {key: value if key in _NOT_DATA else mask(value) for key, value in part.items()}

    def masked_test(test: JsonObject) -> JsonObject:
        recorded = {"recorded": list(map(masked_data, test["recorded"]))} if "recorded" in test else {}
        return masked_data(test) | recorded

    def masked(tool: JsonObject) -> JsonObject:
        if not tool.get("tests") or (tests := list(map(masked_test, tool["tests"]))) == tool["tests"]:
            return tool
        # Names are made from arguments, so two may have differed only in what is now masked.
        taken: set[str] = set()
        for at, test in enumerate(tests):
            names = (f"{test['name'][: NAME_LENGTH - 10]} ({number})" for number in range(2, len(tests) + 2))
            name = next(each for each in names if each not in taken) if test["name"] in taken else test["name"]
            tests[at] = test | {"name": name}
            taken.add(name)
        return tool | {"tests": tests}

    def masked_entry(entry: JsonObject) -> JsonObject:
        owner = disconnected_operation(entry)
        return entry | {owner[0].name: masked(owner[1])} if owner else entry

    parts = {kind.member: list(map(masked, document.get(kind.member, []))) for kind in KINDS.values()}
    parts["disconnected"] = list(map(masked_entry, document.get("disconnected", [])))
    return {key: parts.get(key, value) for key, value in document.items()}


def _with_tests(document: JsonObject, tool: str, tests: list[JsonObject]) -> JsonObject:
    if len({test["name"] for test in tests}) < len(tests):
        raise EditRefused(f"Another test of {tool} already has that name.")
    block = require_operation(document, tool)
    member = KINDS[block.kind].member
    sources = list(document[member])
    changed = sources[int(block.path[1])] = block.source | {"tests": tests}
    if not tests:
        del changed["tests"]
    return document | {member: sources}


def follow_renames(document: JsonObject, block_key: str, names: Mapping[str, str]) -> None:
    """After steps of that block were renamed. Of `document` itself it sets keys; what they held is left alone."""
    blocks = {block.key: block for block in blocks_of(document)}
    for block in blocks.values():
        owner = disconnected_operation(block.source) if block.kind == "disconnected" else None
        source = owner[1] if owner else block.source
        if source.get("tests") and (block.key == block_key or blocks[block_key].kind == "subflow"):
            tests = list(map(_Renamer(blocks, block, block_key, names).test, source["tests"]))
            if tests != source["tests"]:
                part, source = str(block.path[0]), source | {"tests": tests}
                members = document[part] = list(document[part])
                members[int(block.path[1])] = block.source | {owner[0].name: source} if owner else source


class _Renamer:
    def __init__(self, blocks: Mapping[str, Block], own: Block, edited_key: str, names: Mapping[str, str]) -> None:
        self._blocks, self._own, self._edited_key, self._names = blocks, own, edited_key, names

    def test(self, test: JsonObject) -> JsonObject:
        renamed = {
            "recorded": list(map(self._recording, test.get("recorded", []))),
            "assert": [rewrite_expression(each, ("steps", "sent"), self._read) for each in test.get("assert", [])],
        }
        return {key: renamed.get(key, value) for key, value in test.items()}

    def _recording(self, recording: JsonObject) -> JsonObject:
        turns = {self._path(container): turn for container, turn in recording.get("turns", {}).items()}
        return recording | {"step": self._path(recording["step"])} | ({"turns": turns} if turns else {})

    def _read(self, path: Path) -> Path:
        return (path[0], self._path(str(path[1])), *path[2:]) if len(path) > 1 else path

    def _path(self, path: str) -> str:
        block: Block | None = self._own
        parts = []
        for name in path.split(INTO):
            parts.append(self._names.get(name, name) if block and block.key == self._edited_key else name)
            step = block.step(parts[-1]) if block else None
            block = self._blocks.get(subflow_key(step.source.get("with", {}).get("subflow"))) if step else None
        return INTO.join(parts)
