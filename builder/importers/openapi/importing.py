"""Lists a description's operations, and makes tools of those that are chosen."""

import random
import time
from dataclasses import replace

from builder.importers.common.documents import ImportRefused
from builder.importers.common.names import fitted_names
from builder.importers.openapi.choosing import chosen_operations, require_count
from builder.importers.openapi.description import Description, is_on, prose_at, texts_at
from builder.importers.openapi.earlier import Earlier, find_earlier
from builder.importers.openapi.names import SECRET_NAME, secret_name
from builder.importers.openapi.operations import Operation, find_operations
from builder.importers.openapi.outcomes import (
    Choices,
    Credential,
    Imported,
    ListedOperation,
    Listing,
    PastImport,
    Remark,
    Source,
    Unusable,
)
from builder.importers.openapi.security import Security
from builder.importers.openapi.servers import BaseUrls, described_base, own_base
from builder.importers.openapi.sign_in import commonest_keys, connection_for
from builder.importers.openapi.tools import Destination, GeneratedTool, Inspection, SchemaBudget, ToolMaker, summary_of
from runtime.document.compatibility.portable import portable_schema
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten

# Tried in order, until the document fits within its size limit.
_BUDGETS = (SchemaBudget(32_000, 8_000), SchemaBudget(16_000, 3_000), SchemaBudget(4_000, 0))
_TRIGGER_BYTES = 8_000
_ANY_BASE = "https://api.invalid"
_MEASURING_SECONDS = 5

Usable = list[tuple[Operation, Inspection]]


def list_operations(source: Source, choices: Choices) -> Listing:
    description, operations, skipped = _read(source)
    base_url, base_path = described_base(description, operations)
    main = base_url or _ANY_BASE
    maker = ToolMaker(description, Security(description, main), str)
    usable = _inspected(maker, operations, skipped)
    earlier = find_earlier(_title(description), base_url, operations, skipped, choices)
    listed, credentials = [], dict[str, Credential]()
    for operation, inspection in usable:
        if (own := own_base(operation, main)) != main and not own.startswith(_ANY_BASE):
            inspection.notes.append(f"It has a server of its own, {shorten(own)}.")
        listed.append(_listed(operation, inspection, earlier))
        credentials |= {credential.key: credential for credential in inspection.sign_in.credentials}
    found = list(credentials.values())
    return Listing(
        _title(description), base_url, base_path, listed, found, skipped, earlier.past, description.root_name
    )


def measure_tools(source: Source) -> dict[str, tuple[int, int]]:
    """The bytes that each operation adds to `tools/list`, and those that its output schema adds to them.

    In a very large description, those that are not reached in time are left out.
    """
    description, operations, skipped = _read(source)
    maker = ToolMaker(description, Security(description, _ANY_BASE), str)
    random.Random(0).shuffle(operations)  # so that those which are reached are a fair sample
    sizes, deadline = {}, time.monotonic() + _MEASURING_SECONDS
    for operation, inspection in _inspected(maker, operations, skipped):
        tool = maker.make(operation, inspection, Destination(""), _BUDGETS[0]).tool
        output = {"outputSchema": portable_schema(tool.pop("outputSchema"), True)} if "outputSchema" in tool else {}
        tool |= {"inputSchema": portable_schema(tool["inputSchema"]), "flows": None}
        without = _size({key: value for key, value in tool.items() if value is not None}) + 1
        sizes[operation.key] = without, _size(output) - 1 if output else 0
        if time.monotonic() > deadline:
            break
    return sizes


def make_tools(source: Source, choices: Choices) -> Imported:
    description, operations, skipped = _read(source)
    title, described_url = _title(description), described_base(description, operations)[0]
    earlier = find_earlier(title, described_url, operations, skipped, choices)
    past = earlier.past or PastImport()
    choices = _as_before(choices, past)
    bases = BaseUrls(description, operations, choices.base_url)

    def name_of(key: str) -> str:
        name = choices.secret_names.get(key, "").strip() or secret_name(choices.slug, key)
        if not SECRET_NAME.fullmatch(name):
            raise ImportRefused(
                f"{shorten(name, 80)} cannot name a secret. Use letters (A to Z), digits or underscores, "
                "not starting with a digit."
            )
        return name

    maker = ToolMaker(description, Security(description, bases.main, bool(choices.bearer)), name_of)
    names = fitted_names({each.key: each.name for each in operations}, choices.slug, choices.taken_names)
    names |= {key: tool.name for key, tool in earlier.tools.items()}
    # A tool that the user has deleted comes back only when it is asked for.
    deleted = set(past.imported) - earlier.tools.keys()
    chosen = [replace(each, name=names[each.key]) for each in chosen_operations(operations, skipped, choices, deleted)]
    usable = _inspected(maker, chosen, skipped)
    replaced = [earlier.tools[each.key] for each, _ in usable if each.key in earlier.tools]
    if usable or not earlier.gone:
        require_count(len(usable), skipped, choices.free_tools + len(replaced))

    path, keys, connected = _connection_use(usable, bases, choices, past)
    sign_ins = [inspection.sign_in for each, inspection in usable if each.key in connected]
    destinations = {each.key: Destination(bases.of(each)) for each, _ in usable}
    destinations |= dict.fromkeys(connected, Destination(path, choices.connection or ""))
    free_bytes = choices.free_bytes + sum(each.size for each in replaced) - _TRIGGER_BYTES
    made = _tools_that_fit(maker, usable, destinations, free_bytes, bool(choices.output_schemas))
    needed = [each for op, inspection in usable if op.key not in connected for each in inspection.sign_in.credentials]
    notes = [Remark(op.key, note) for (op, _), each in zip(usable, made, strict=True) for note in each.notes]
    if past.described_url and described_url not in ("", past.described_url, bases.main):
        notes.append(Remark("The base URL", f"It stays {bases.main}, but the description now has {described_url}."))
    record = PastImport(
        title,
        described_url,
        {each.key: each.name for each in operations},
        sorted({*past.imported, *destinations}),
        bases.main,
        dict(past.secret_names) | {each.key: name_of(each.key) for each in needed},
        bool(choices.bearer),
        bool(choices.output_schemas),
        (choices.connection or "") if connected else "",
        path,
        sorted(keys),
    )
    return Imported(
        _trigger(description, choices.slug),
        [each.tool for each in made],
        list(destinations),
        earlier.gone,
        record,
        {name_of(credential.key): credential for credential in needed},
        connection_for(sign_ins, bases.main) if connected else None,
        list(dict.fromkeys(credential for each in sign_ins for credential in each.credentials)),
        skipped,
        notes,
    )


def _as_before(choices: Choices, past: PastImport) -> Choices:
    """Tools that were aimed at a test system stay so, whatever the description says."""
    return replace(
        choices,
        base_url=choices.base_url.strip() or past.base_url,
        secret_names=past.secret_names | dict(choices.secret_names),
        bearer=past.bearer if choices.bearer is None else choices.bearer,
        output_schemas=past.output_schemas if choices.output_schemas is None else choices.output_schemas,
        connection=past.connection if choices.connection is None else choices.connection,
    )


def _connection_use(
    usable: Usable, bases: BaseUrls, choices: Choices, past: PastImport
) -> tuple[str, frozenset[str], set[str]]:
    """What the base URL adds to the connection's, the credentials that it stands for, and the operations that use it.

    One with a server or credentials of its own has a whole URL and secrets instead.
    """
    if not choices.connection:
        return "", frozenset(), set()
    is_as_before, start = choices.connection == past.connection, choices.connection_url.rstrip("/")
    if is_as_before and past.base_url in ("", bases.main):
        path = past.connection_path
    elif start and f"{bases.main}/".startswith(f"{start}/"):
        path = bases.main.removeprefix(start)
    elif start or is_as_before:
        raise ImportRefused(
            f"The connection {choices.connection} does not lead to {bases.main}. Change one of the two."
        )
    else:
        path = ""
    near = {each.key: inspection.sign_in for each, inspection in usable if bases.of(each) == bases.main}
    is_known = is_as_before and past.connection_keys is not None
    keys = frozenset(past.connection_keys or ()) if is_known else commonest_keys(near.values())
    return path, keys, {key for key, each in near.items() if each.credential_keys <= keys and each.fits_a_connection}


def _size(value: JsonObject) -> int:
    return len(compact_json(value).encode())


def _read(source: Source) -> tuple[Description, list[Operation], list[Remark]]:
    description, skipped = Description(source), list[Remark]()
    operations = find_operations(description, skipped)
    if not operations and not skipped:
        raise ImportRefused('The description has no operations under "paths".')
    return description, operations, skipped


def _inspected(maker: ToolMaker, operations: list[Operation], skipped: list[Remark]) -> Usable:
    usable = []
    for operation in operations:
        try:
            usable.append((operation, maker.inspect(operation)))
        except Unusable as unusable:
            skipped.append(Remark(operation.key, str(unusable)))
    return usable


def _title(description: Description) -> str:
    return " ".join(prose_at(description.root.get("info"), "title", 200).split())


def _trigger(description: Description, slug: str) -> JsonObject:
    first_paragraph = prose_at(description.root.get("info"), "description", 1000).partition("\n\n")[0]
    details = {"description": first_paragraph} if first_paragraph else {}
    return {"serverName": _title(description) or slug, **details, "portableSchemas": True}


def _listed(operation: Operation, inspection: Inspection, earlier: Earlier) -> ListedOperation:
    tool, known = earlier.tools.get(operation.key), earlier.past.operations if earlier.past else {}
    return ListedOperation(
        operation.key,
        operation.method,
        operation.path,
        operation.name,
        summary_of(operation) or shorten(" ".join(prose_at(operation.written, "description", 300).split())),
        [shorten(tag, 80) for tag in texts_at(operation.written, "tags")[:10]],
        is_on(operation.written, "deprecated"),
        [credential.key for credential in inspection.sign_in.credentials],
        inspection.notes,
        tool.name if tool else "",
        bool(known) and not tool and operation.key not in known,
    )


def _tools_that_fit(
    maker: ToolMaker, usable: Usable, destinations: dict[str, Destination], free_bytes: int, output_schemas: bool
) -> list[GeneratedTool]:
    for budget in _BUDGETS if output_schemas else [replace(each, output=None) for each in _BUDGETS]:
        made, size = [], 0
        for operation, inspection in usable:
            made.append(maker.make(operation, inspection, destinations[operation.key], budget))
            if (size := size + _size(made[-1].tool) + 1) > free_bytes:
                break
        else:
            return made
    raise ImportRefused("These tools would make the document larger than 5 MB, which is the limit. Choose fewer.")
