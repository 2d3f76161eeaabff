import builtins
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from runtime.document.jsontext import Json, JsonObject, as_text

LogLevel = Literal["debug", "info", "warning", "error"]

# A template that is one placeholder keeps its value's type, and a text setting should take any of them.
Text = Annotated[str, BeforeValidator(as_text)]


class Settings(BaseModel):
    """A step's `with`. The form, the checks on save and the checks at run time all come from this model."""

    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, allow_inf_nan=False)


class StepError(Exception):
    """A step's failure. The client may see `code` and `message`; only OnException sees `details`."""

    def __init__(self, code: str, message: str, details: JsonObject | None = None) -> None:
        super().__init__(f"{code}: {message}" if message else code)
        self.code = code
        self.message = message
        self.details = details or {}


@dataclass(frozen=True)
class Reply:
    """Returned by a step to end the call. What is left as None follows from the flow."""

    content: list[JsonObject] | None = None
    structured: JsonObject | None = None
    is_error: bool | None = None


class StepContext(Protocol):
    @property
    def message(self) -> Json:
        """The previous step's output. It is shared with other steps, so never change it in place."""

    def log(self, level: LogLevel, text: str) -> None: ...

    async def report_progress(self, progress: float, total: float | None, text: str) -> None: ...

    def issue_token(
        self, subject: str, scopes: list[str], audience: list[str], claims: JsonObject, expires_at: int
    ) -> str:
        """A JWT for the Token JWT switch of the pipelines in `audience`; with none, of this one."""


class StepType(ABC):
    type: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    settings: ClassVar[builtins.type[Settings]]
    starter: ClassVar[JsonObject] = {}  # the `with` of a step that was just added
    icon: ClassVar[str] = "puzzle"
    colour: ClassVar[Literal["blue", "violet", "teal", "amber", "red", "grey"]] = "grey"
    # True if `run` never waits. A call made of such steps alone needs no stream to keep it alive.
    instant: ClassVar[bool] = False

    @abstractmethod
    async def run(self, settings: Any, context: StepContext) -> Json | Reply:
        """Returns the step's output, or raises StepError. Templates in `settings` are already filled in."""

    def summary(self, settings: JsonObject) -> str:
        """A few words for the step's card. `settings` is the `with` as written, which may be invalid."""
        return ""
