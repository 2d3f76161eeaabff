"""Reads and writes documents, and checks their shape: known keys, correct types, unique names and size limits.

Even a draft must pass these checks, and can then be stored and drawn. The engine decides whether it can be deployed.
"""

import re
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from runtime.document import limits
from runtime.document.blocks import blocks_of
from runtime.document.jsontext import (
    BadJson,
    Json,
    JsonObject,
    compact_json,
    nested_deeper_than,
    parse_json,
    pretty_json,
)
from runtime.document.kinds import KINDS, OperationKind
from runtime.document.model import FORMAT, Annotations, Disconnected, Document, Flows, PromptArgument, Step, Trigger
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.saved_tests import Recording, SavedCaller, SavedResult, SavedTest
from runtime.document.wording import problem_from

_MOST_PROBLEMS = 200
_TEST_PARTS = (SavedTest, SavedCaller, SavedResult, Recording)
_OPERATION_PARTS = (*(kind.model for kind in KINDS.values()), Annotations, PromptArgument)
_KEYS = {
    field.alias or name
    for model in (Document, Trigger, Flows, Step, Disconnected, *_OPERATION_PARTS, *_TEST_PARTS)
    for name, field in model.model_fields.items()
}
# JSON strings cannot contain raw line breaks, so these separators match only the document's own structure.
_TOOLS_OPEN, _TOOL_LINE, _TOOLS_CLOSE = '\n  "tools": [', "\n    ", "\n  ]"
_BETWEEN_TOOLS = re.compile(r",\n    (?=\{)")
TOO_LARGE = (
    "The document is larger than 5 MB, which is the limit. It holds the whole pipeline, with its uploaded files and "
    "saved tests. Remove some, or move some to another pipeline."
)


def read_document(text: str | bytes) -> JsonObject:
    if len(text) > limits.DOCUMENT_FILE_BYTES:
        raise InvalidDocument([Problem((), TOO_LARGE)])
    try:
        document: JsonObject = parse_json(text, limits.DOCUMENT_DEPTH)
    except BadJson as error:
        raise InvalidDocument([Problem((), str(error))]) from error
    require_shape(document)
    return document


def write_document(document: JsonObject) -> str:
    return pretty_json(document) + "\n"


def rewrite_document(document: JsonObject, former: JsonObject, former_text: str) -> str:
    """Does the same as `require_shape` and then `write_document`, but skips the tools that are unchanged from `former`.

    `former` must have passed `require_shape`, and `former_text` must be its output from `write_document`.
    """
    tools = document.get("tools") if isinstance(document, dict) else None
    kept = _unchanged_tool_texts(tools, former, former_text) if isinstance(tools, list) else {}
    if not tools or not kept:
        require_shape(document)
        return write_document(document)

    # An unchanged tool can only break the rules that span tools: unique names, total steps and total size.
    names = {index: {key: tools[index][key] for key in ("name", "aliases") if key in tools[index]} for index in kept}
    require_shape(document | {"tools": [names.get(index, tool) for index, tool in enumerate(tools)]})
    written = (kept.get(index) or pretty_json(tool).replace("\n", _TOOL_LINE) for index, tool in enumerate(tools))
    head, _, tail = write_document(document | {"tools": []}).partition(f"{_TOOLS_OPEN}]")
    text = f"{head}{_TOOLS_OPEN}{_TOOL_LINE}{(',' + _TOOL_LINE).join(written)}{_TOOLS_CLOSE}{tail}"
    step_count = sum(block.step_count for block in blocks_of(document))
    if step_count > limits.STEPS or len(text.encode()) > limits.DOCUMENT_BYTES:
        require_shape(document)
    return text


def _unchanged_tool_texts(tools: list[Json], former: JsonObject, former_text: str) -> dict[int, str]:
    """The existing text of each tool that is unchanged from `former`, by its index in `tools`."""
    listed = former_text.partition(_TOOLS_OPEN + _TOOL_LINE)[2].partition(_TOOLS_CLOSE)[0]
    texts = _BETWEEN_TOOLS.split(listed) if listed else []
    if len(texts) != len(former.get("tools", [])):
        return {}
    known = {tool["name"]: (tool, text) for tool, text in zip(former.get("tools", []), texts, strict=True)}
    kept = {}
    for index, tool in enumerate(tools):
        if isinstance(tool, dict) and isinstance(tool.get("name"), str) and tool["name"] in known:
            was, text = known[tool["name"]]
            # Compare the JSON text too, because Python treats 1 as equal to True and ignores key order.
            if tool is was or (tool == was and compact_json(tool) == compact_json(was)):
                kept[index] = text
    return kept


def require_shape(document: Json) -> None:
    problems = list(_top_level_problems(document)) or part_problems(Document, document) or list(_clashes(document))
    if problems:
        raise InvalidDocument(problems[:_MOST_PROBLEMS])


def part_problems(model: type[BaseModel], value: Json) -> list[Problem]:
    try:
        model.model_validate(value)
    except ValidationError as invalid:
        return [problem_from(error, value, _KEYS) for error in invalid.errors()[:_MOST_PROBLEMS]]
    return []


def _top_level_problems(document: Json) -> Iterator[Problem]:
    if not isinstance(document, dict):
        yield Problem((), 'A pipeline document is a JSON object, such as {"format": 1, "slug": "my-server"}.')
    elif document.keys() & {"openapi", "swagger"} and "paths" in document:
        yield Problem(
            (), "This is an OpenAPI description. Make a pipeline of it with From OpenAPI or `toolrail openapi`."
        )
    elif document.get("format", FORMAT) != FORMAT:
        yield Problem(("format",), f"This version of Toolrail reads format {FORMAT} only.")
    elif too_many := list(_count_problems(document)):
        yield from too_many
    elif nested_deeper_than(document, limits.DOCUMENT_DEPTH):
        yield Problem((), f"The document is nested more than {limits.DOCUMENT_DEPTH} levels deep, which is the limit.")
    elif len(compact_json(document).encode()) > limits.DOCUMENT_BYTES:
        yield Problem((), TOO_LARGE)


def _count_problems(document: JsonObject) -> Iterator[Problem]:
    for kind in KINDS.values():
        if isinstance(listed := document.get(kind.member), list) and len(listed) > kind.limit:
            yield Problem((kind.member,), f"There are {len(listed)} {kind.member}; the limit is {kind.limit}.")


def _clashes(document: JsonObject) -> Iterator[Problem]:
    if document.get("trigger") is not None:
        if document.get("steps"):
            yield Problem(("steps",), "A pipeline with a trigger has no main flow. Put these steps in a tool's flows.")
    elif member := next((kind.member for kind in KINDS.values() if document.get(kind.member)), None):
        example = '"trigger": {"serverName": "My server"}'
        yield Problem(("trigger",), f"{member.capitalize()} need a trigger. Add one, such as {example}.")
    elif any(document.get("defaultRoute", {}).get("flows", {}).values()):
        yield Problem(("trigger",), "The default route's steps need a trigger.")

    for kind in KINDS.values():
        yield from name_clashes(kind, document.get(kind.member, []))

    step_count = 0
    for block in blocks_of(document):
        step_count += len(block.steps)
        seen = set()
        for step in block.steps:
            if step.name in seen:
                yield Problem((*step.path, "name"), f"Another step in this block is already named {step.name}.")
            seen.add(step.name)
            if step.container and step.position == 0 and len(step.lineage) == limits.CONTAINER_DEPTH + 2:
                message = f"Containers are nested more than {limits.CONTAINER_DEPTH} deep, which is the limit."
                yield Problem(step.container.path, message)
    if step_count > limits.STEPS:
        yield Problem((), f"There are {step_count} steps; the limit is {limits.STEPS}.")


def name_clashes(kind: OperationKind, sources: list[JsonObject]) -> Iterator[Problem]:
    """Each kind has names of its own, so a prompt may be named as a tool is."""
    owners: dict[str, str] = {}
    for index, source in enumerate(sources):
        if source["name"] in owners:
            yield Problem((kind.member, index, "name"), f"Another {kind.name} is already named {source['name']}.")
        owners[source["name"]] = source["name"]
    for index, source in enumerate(sources):
        for position, alias in enumerate(source.get("aliases", [])):
            if alias in owners:
                message = f"{alias} already names the {kind.name} {owners[alias]}."
                yield Problem((kind.member, index, "aliases", position), message)
            owners.setdefault(alias, source["name"])
