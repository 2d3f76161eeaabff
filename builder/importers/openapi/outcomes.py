"""What an import is asked for, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runtime.document import limits
from runtime.document.jsontext import JsonObject

MOST_BYTES = 30 * limits.MEGABYTE
MOST_OPERATIONS = 10_000
TOO_LARGE = "The description is larger than 30 MB, which is the limit."


class ImportRefused(Exception):
    """Nothing can be imported. The message is for the user."""


class Unusable(Exception):
    """One operation cannot become a tool. The message is the reason."""


@dataclass(frozen=True)
class Source:
    content: bytes
    url: str = ""  # where it was fetched, which a relative server is relative to


@dataclass(frozen=True)
class Choices:
    slug: str
    base_url: str = ""
    operations: tuple[str, ...] = ()  # keys or tool names. With no tags either, all of them.
    tags: tuple[str, ...] = ()
    secret_names: Mapping[str, str] = field(default_factory=dict)  # by the key of a credential
    bearer: bool = False  # for operations that name no security, as in many a description of an API that has some
    taken_names: frozenset[str] = frozenset()
    free_tools: int = limits.TOOLS
    free_bytes: int = limits.DOCUMENT_BYTES


@dataclass(frozen=True)
class Credential:
    key: str
    purpose: str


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


@dataclass(frozen=True)
class Listing:
    title: str
    base_url: str  # empty if the description has none that is whole
    base_path: str  # all that it says of its address, in that case
    operations: list[ListedOperation]
    credentials: list[Credential]
    skipped: list[Remark]


@dataclass(frozen=True)
class Imported:
    trigger: JsonObject
    tools: list[JsonObject]
    secrets: dict[str, Credential]  # by name
    skipped: list[Remark]
    notes: list[Remark]
