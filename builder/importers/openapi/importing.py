"""Lists a description's operations, and makes tools of those that are chosen."""

from dataclasses import replace

from builder.importers.openapi.description import Description, is_on, prose_at, texts_at
from builder.importers.openapi.names import SECRET_NAME, claim, secret_name
from builder.importers.openapi.operations import Operation, find_operations
from builder.importers.openapi.outcomes import (
    Choices,
    Credential,
    Imported,
    ImportRefused,
    ListedOperation,
    Listing,
    Remark,
    Source,
    Unusable,
)
from builder.importers.openapi.reading import read_description
from builder.importers.openapi.security import Security
from builder.importers.openapi.servers import Bases, described_base, own_base
from builder.importers.openapi.tools import Made, Room, Survey, ToolMaker, summary_of
from runtime.document import limits
from runtime.document.compatibility.clients import LONGEST_NAME, prefix_for
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten

# The first with which the document stays within its limit is used.
_ROOMS = (Room(32_000, 8_000), Room(16_000, 3_000), Room(4_000, 0))
_TRIGGER_BYTES = 8_000
_SHORTEST_CUT = 24  # a long slug may leave less room than a name needs to mean anything
_ANY_BASE = "https://api.invalid"


def list_operations(source: Source) -> Listing:
    description, operations, skipped = _read(source)
    base_url, base_path = described_base(description, operations)
    main = base_url or _ANY_BASE
    maker = ToolMaker(description, Security(description, main, lambda key: key))
    listed, credentials = [], dict[str, Credential]()
    for operation, survey in _surveyed(maker, operations, skipped):
        if (own := own_base(operation, main)) != main and not own.startswith(_ANY_BASE):
            survey.notes.append(f"It has a server of its own, {shorten(own)}.")
        listed.append(_listed(operation, survey))
        credentials |= {credential.key: credential for credential in survey.credentials}
    return Listing(_title(description), base_url, base_path, listed, list(credentials.values()), skipped)


def make_tools(source: Source, choices: Choices) -> Imported:
    description, operations, skipped = _read(source)
    bases = Bases(description, operations, choices.base_url)

    def name_of(key: str) -> str:
        name = choices.secret_names.get(key, "").strip() or secret_name(choices.slug, key)
        if not SECRET_NAME.fullmatch(name):
            raise ImportRefused(
                f"{shorten(name, 80)} cannot name a secret. Use letters (A to Z), digits or underscores, "
                "not starting with a digit."
            )
        return name

    maker = ToolMaker(description, Security(description, bases.main, name_of, choices.bearer))
    names = _tool_names(operations, choices)
    usable = _surveyed(
        maker, [replace(each, name=names[each.name]) for each in _chosen(operations, skipped, choices)], skipped
    )
    _require_count(len(usable), skipped, choices.free_tools)
    made = _fitted(maker, usable, bases, choices.free_bytes - _TRIGGER_BYTES)
    return Imported(
        _trigger(description, choices.slug),
        [each.tool for each in made],
        {name_of(credential.key): credential for _, survey in usable for credential in survey.credentials},
        skipped,
        [Remark(operation.key, note) for (operation, _), each in zip(usable, made, strict=True) for note in each.notes],
    )


def _read(source: Source) -> tuple[Description, list[Operation], list[Remark]]:
    description, skipped = Description(read_description(source.content), source.url), list[Remark]()
    operations = find_operations(description, skipped)
    if not operations and not skipped:
        raise ImportRefused('The description has no operations under "paths".')
    return description, operations, skipped


def _surveyed(maker: ToolMaker, operations: list[Operation], skipped: list[Remark]) -> list[tuple[Operation, Survey]]:
    usable = []
    for operation in operations:
        try:
            usable.append((operation, maker.survey(operation)))
        except Unusable as unusable:
            skipped.append(Remark(operation.key, str(unusable)))
    return usable


def _title(description: Description) -> str:
    return " ".join(prose_at(description.root.get("info"), "title", 200).split())


def _trigger(description: Description, slug: str) -> JsonObject:
    first_paragraph = prose_at(description.root.get("info"), "description", 1000).partition("\n\n")[0]
    told = {"description": first_paragraph} if first_paragraph else {}
    return {"serverName": _title(description) or slug, **told, "portableSchemas": True}


def _listed(operation: Operation, survey: Survey) -> ListedOperation:
    return ListedOperation(
        operation.key,
        operation.method,
        operation.path,
        operation.name,
        summary_of(operation) or shorten(" ".join(prose_at(operation.written, "description", 300).split())),
        [shorten(tag, 80) for tag in texts_at(operation.written, "tags")[:10]],
        is_on(operation.written, "deprecated"),
        [credential.key for credential in survey.credentials],
        survey.notes,
    )


def _chosen(operations: list[Operation], skipped: list[Remark], choices: Choices) -> list[Operation]:
    """Leaves in `skipped` only what was asked for."""
    if not choices.operations and not choices.tags:
        return operations
    by_word = {word: each for each in operations for word in (each.name, each.key)}
    keys, skipped_keys = set(), {remark.operation for remark in skipped}
    for written in choices.operations:
        method, _, path = written.strip().partition(" ")
        word = f"{method.upper()} {path.strip()}" if path else method
        if word in by_word:
            keys.add(by_word[word].key)
        elif word in skipped_keys:
            keys.add(word)
        else:
            raise ImportRefused(f"The description has no operation {shorten(word, 120)}.")
    for tag in choices.tags:
        wanted = tag.strip().casefold()
        tagged = {each.key for each in operations if wanted in map(str.casefold, texts_at(each.written, "tags"))}
        if not tagged:
            raise ImportRefused(f"No operation has the tag {shorten(tag, 80)}.")
        keys |= tagged
    skipped[:] = [remark for remark in skipped if remark.operation in keys]
    return [operation for operation in operations if operation.key in keys]


def _tool_names(operations: list[Operation], choices: Choices) -> dict[str, str]:
    """By the listed name: one that the pipeline does not have yet, and that leaves room for a client's prefix."""
    longest = max(LONGEST_NAME - len(prefix_for(choices.slug)), _SHORTEST_CUT)
    taken, names = {*choices.taken_names, *(each.name for each in operations)}, {}
    for name in (each.name for each in operations):
        wanted = name if len(name) <= longest else name[:longest].rstrip("_.-") or name[:longest]
        names[name] = name if wanted == name and name not in choices.taken_names else claim(wanted, taken, longest)
    return names


def _require_count(count: int, skipped: list[Remark], free: int) -> None:
    if not count:
        raise ImportRefused(f"No operation can be imported. {skipped[-1].operation}: {skipped[-1].reason}")
    if count > free:
        room = f", and this one has room for {free} more" if free < limits.TOOLS else ""
        raise ImportRefused(
            f"That is {count:,} operations. The limit is {limits.TOOLS} tools in a pipeline{room}. Choose fewer."
        )


def _fitted(maker: ToolMaker, usable: list[tuple[Operation, Survey]], bases: Bases, free_bytes: int) -> list[Made]:
    for room in _ROOMS:
        made, size = [], 0
        for operation, survey in usable:
            made.append(maker.make(operation, survey, bases.of(operation), room))
            if (size := size + len(compact_json(made[-1].tool).encode()) + 1) > free_bytes:
                break
        else:
            return made
    raise ImportRefused("These tools would make the document larger than 5 MB, which is the limit. Choose fewer.")
