"""What the Store step asks of whoever keeps its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from runtime.document.jsontext import Json

Action = Literal["get", "set", "add", "increment", "delete"]


class StoreFailed(Exception):
    def __init__(self, message: str, is_outcome_unknown: bool = False) -> None:
        super().__init__(message)
        self.is_outcome_unknown = is_outcome_unknown


@dataclass(frozen=True)
class Owner:
    """Whose keys they are. The same key of two owners names two values."""

    pipeline_id: int
    is_test: bool
    caller_id: str  # empty for the values that all of the pipeline's callers share


@dataclass(frozen=True)
class Request:
    owner: Owner
    action: Action
    key: str
    value: Json = None
    ttl_seconds: int | None = None
    # What history would mask is not shown in the builder either.
    hides_key: bool = False
    hides_value: bool = False
    secrets: Sequence[str] = ()  # those in the value, which a run that gets it must mask as well


@dataclass(frozen=True)
class Outcome:
    value: Json
    found: bool
    has_written: bool = False
    is_hidden: bool = False  # history masked it in the run that stored it
    secrets: Sequence[str] = ()


class StoredValues(Protocol):
    async def perform(self, request: Request) -> Outcome:
        """Atomic, and entered in the run's log of writes. Raises StoreFailed."""
