"""The inputs, results and errors of an import."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from builder.importers.common.documents import Generated, ImportRefused
from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import first_few

MOST_BYTES = 30 * limits.MEGABYTE
MOST_OPERATIONS = 10_000
MOST_FILES = 20_000
TOO_LARGE = "The description is larger than 30 MB, which is the limit."
TOO_MANY_FILES = f"There are more than {MOST_FILES:,} files, which is the limit. Give the description's own folder."
_USED = re.compile(r"(?i)\.(json|ya?ml|md)$")
_IGNORED = re.compile(r"(^|/)(\.(?!\./|well-known/)[^/]*|__MACOSX|node_modules)(/|$)")


def is_part_of_description(path: str) -> bool:
    """Whether a file of a folder or a zip is read. static/js/openapi/source.js has the same rule."""
    return bool(_USED.search(path)) and not _IGNORED.search(path)


class RootNeeded(ImportRefused):
    def __init__(self, roots: list[str]) -> None:
        super().__init__(roots)
        self.roots = roots

    def __str__(self) -> str:
        return f"There are several descriptions: {first_few(self.roots, 10)}."


class Unusable(Exception):
    """One operation cannot become a tool. The message is the reason."""


@dataclass(frozen=True)
class Source:
    content: bytes = b""  # one file, or a zip
    url: str = ""  # where it was fetched from; relative server URLs are resolved against this
    files: Mapping[str, bytes] | None = None  # a folder, by path, in place of `content`
    root: str = ""  # the file to start in, where several could be

    @property
    def is_zip(self) -> bool:
        return self.content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


@dataclass(frozen=True)
class PastImport:
    """What an import was of, and what was chosen. It is stored as JSON, so a new field needs a default."""

    title: str = ""
    described_url: str = ""
    operations: dict[str, str] = field(default_factory=dict)  # the name of each that the description had, by its key
    imported: list[str] = field(default_factory=list)  # the keys of those that have ever been made into tools
    base_url: str = ""
    secret_names: dict[str, str] = field(default_factory=dict)
    bearer: bool = False
    output_schemas: bool = True
    connection: str = ""
    connection_path: str = ""  # what the base URL adds to the connection's
    connection_keys: list[str] | None = None  # the credentials that the connection stands for

    @property
    def system(self) -> str:
        return self.connection or self.base_url


@dataclass(frozen=True, eq=False)
class ExistingTool:
    name: str
    size: int
    import_digest: str  # this and `operation` are empty if no import is on record for it
    operation: str
    method: str  # these four are of its HTTP step
    url: str
    connection: str
    sends_bearer: bool
    looks_imported: bool


@dataclass(frozen=True)
class Choices:
    slug: str
    base_url: str = ""
    operations: tuple[str, ...] = ()  # keys or tool names; if this and `tags` are empty, all are imported
    tags: tuple[str, ...] = ()
    secret_names: Mapping[str, str] = field(default_factory=dict)  # by the key of a credential
    # For these three, None is as in the import that this one updates.
    bearer: bool | None = None  # send a token where none is declared, since descriptions often omit their security
    output_schemas: bool | None = None
    connection: str | None = None  # empty for none
    connection_url: str = ""  # that connection's base URL, if it exists already
    update: bool | None = None  # None updates an earlier import unless another base URL is given
    existing: tuple[ExistingTool, ...] = ()
    past_imports: Mapping[str, PastImport] = field(default_factory=dict)  # by digest, the latest first
    taken_names: frozenset[str] = frozenset()
    free_tools: int = limits.TOOLS
    free_bytes: int = limits.DOCUMENT_BYTES


@dataclass(frozen=True)
class Credential:
    key: str
    purpose: str


def with_texts(value: Json, text_for: Callable[[Credential], str]) -> Json:
    """Replaces each Credential in an object."""
    if isinstance(value, dict):
        return {key: with_texts(each, text_for) for key, each in value.items()}
    return text_for(value) if isinstance(value, Credential) else value


BEARER = Credential("BEARER_TOKEN", "The bearer token.")


@dataclass(frozen=True)
class Remark:
    operation: str
    reason: str


@dataclass(frozen=True)
class ListedOperation:
    key: str  # such as GET /pets/{id}
    method: str
    path: str
    name: str
    summary: str
    tags: list[str]
    deprecated: bool
    credentials: list[str]
    notes: list[str]
    tool: str  # the one that an earlier import made of it
    is_new: bool  # in the description since that import


@dataclass(frozen=True)
class Listing:
    title: str
    base_url: str  # empty if the description has no absolute URL
    base_path: str  # the path, if that is all that the description gives
    operations: list[ListedOperation]
    credentials: list[Credential]
    skipped: list[Remark]
    past: PastImport | None  # set if the draft has tools from this description
    root: str


@dataclass(frozen=True)
class Imported(Generated):
    record: PastImport
    secrets: dict[str, Credential]  # by name
    connection: JsonObject | None  # what the tools expect of it, with a Credential in the place of each value
    connection_credentials: list[Credential]
    skipped: list[Remark]
    notes: list[Remark]
