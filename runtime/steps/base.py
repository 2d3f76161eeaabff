import asyncio
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import Problem
from runtime.formats.jobs import ListNames
from runtime.outbound.connections.client import ConnectionClient
from runtime.outbound.connections.named import Kind, NamedConnection
from runtime.outbound.mcp.connection import Connection
from runtime.outbound.mcp.targets import Target
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.outbound.outside import Outside
from runtime.outbound.sql.sessions import Sessions
from runtime.outbound.stored_values import Owner
from runtime.outbound.writes import OUTCOME_UNKNOWN
from runtime.steps.waiting import Answer, Question

LogLevel = Literal["debug", "info", "warning", "error"]
Outcome = TypeVar("Outcome")

# A template that is a single placeholder keeps its value's type, so a text setting converts any value to text.
Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=Any)]
# A CEL expression that is not evaluated in advance. The step tests it when it needs to, with `holds`.
Condition = Annotated[Any, Hint.CEL, Hint.DEFERRED]


class Settings(BaseModel):
    """A step's `with`. The form, the checks on save and the checks at run time all come from this model."""

    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, allow_inf_nan=False)

    one_of: ClassVar[dict[str, tuple[str, ...]]] = {}  # groups of mutually exclusive keys, by label


class StepError(Exception):
    """A step's failure. The client may see `code` and `message`; only OnException and history see `details`."""

    def __init__(self, code: str, message: str, details: JsonObject | None = None) -> None:
        super().__init__(f"{code}: {message}" if message else code)
        self.code = code
        self.message = message
        self.details = details or {}
        self.step: str | None = None  # the step that failed; the engine sets it
        self.failed_at: float | None = None  # and this

    def with_unknown_outcome(self) -> "StepError":
        """The same failure, for a write that may or may not have taken effect."""
        if self.details.get("outcomeUnknown"):
            return self
        message = f"{OUTCOME_UNKNOWN}. {self.message} Check whether the change was made before you try again."
        unknown = StepError(self.code, message, self.details | {"outcomeUnknown": True})
        unknown.step, unknown.failed_at = self.step, self.failed_at
        return unknown


@dataclass(frozen=True)
class Reply:
    """Returned by a step to end the call. The engine fills in the fields that are left as None."""

    content: list[JsonObject] | None = None
    structured: Json = None
    is_error: bool | None = None
    is_passed_on: bool = False  # another server's result, which keeps all of its content even as an error


class Responded(Exception):
    """Raised to carry a step's Reply up through its containers."""

    def __init__(self, reply: Reply, message: Json, error_by_default: bool) -> None:
        self.reply = reply
        self.message = message
        self.is_error = error_by_default if reply.is_error is None else reply.is_error


@dataclass(slots=True, eq=False)
class Outgoing:
    """A model or tool call that a step makes, shown as its own row in the trace."""

    kind: Literal["model", "tool"]
    name: str
    input: Json
    started_at: float
    finished_at: float | None = None
    output: Json = None
    error: StepError | None = None
    usage: dict[str, int] | None = None
    run_id: str | None = None  # the run that it started, if it called a pipeline of this installation


class Branch(Protocol):
    """Runs a container's flows. It sees the steps before the container, and none of any other branch."""

    def has_steps(self, flow: str) -> bool: ...

    async def run(self, flow: str, message: Json) -> Json:
        """Returns the flow's last message, or raises the StepError that stopped it."""

    def catch(self, error: StepError) -> JsonObject:
        """Sets `error` in this branch, and returns the first message for a flow that handles it."""

    async def holds(self, condition: Json, message: Json, **names: Json) -> bool:
        """Tests a Condition that may read this branch's steps."""


class StepContext(Protocol):
    @property
    def message(self) -> Json:
        """The previous step's output. It is shared with other steps, so never change it in place."""

    @property
    def names(self) -> Mapping[str, Json]:
        """`args`, `steps`, `vars`, `secrets` and the others that are set here."""

    @property
    def outside(self) -> Outside:
        """The process's guarded HTTP client, database pools and sandbox."""

    @property
    def flows(self) -> Collection[str]:
        """The names of the step's flows, as written."""

    @property
    def written(self) -> JsonObject:
        """The step's `with`, before its templates were filled in."""

    @property
    def seconds_left(self) -> float:
        """The time until the step is cancelled."""

    @property
    def depth(self) -> int:
        """How many nested calls to this installation's own pipelines led to this run."""

    @property
    def servers(self) -> list[tuple[str, Connection]]:
        """The MCP servers that earlier steps have connected, each with its step's name, oldest first."""

    @property
    def ends_the_call(self) -> bool:
        """Whether the step's output goes straight to the client."""

    @property
    def sql_sessions(self) -> Sessions:
        """The SQL sessions of the run, or of the concurrent branch that the step is in."""

    def is_named_later(self, secret: str) -> bool:
        """Whether a step that may still run in this branch names the secret in a Hint.SECRET setting."""

    def named_connection(self, name: str, kind: type[Kind]) -> NamedConnection[Kind]:
        """One of the project's connections. Its credentials are masked from now on, as secrets are."""

    def connection_client(self, name: str, own_headers: Collection[str] = ()) -> ConnectionClient:
        """Sends through an HTTP connection, as the caller. `own_headers` win over its ordinary ones."""

    @property
    def pipeline_slug(self) -> str: ...

    @property
    def cache_scope(self) -> Hashable:
        """Equal only for the same caller of the same pipeline."""

    def store_owner(self, per_caller: bool) -> Owner:
        """Whose stored values the run may use. Raises StepError if they are the caller's, and nobody knows who."""

    def connection_to(self, target: Target) -> Connection:
        """The run's one connection to that server. It is closed when the run ends."""

    def register_server(self, connection: Connection) -> None: ...

    def outgoing(self, kind: Literal["model", "tool"], name: str, sent: Json) -> AbstractContextManager[Outgoing]:
        """Records a call in the trace, with its duration and any StepError that ends it."""

    def link_run(self, run_id: str | None) -> None:
        """Links the step to the run that it started in one of this installation's pipelines."""

    def branch(self, turn: int | None = None, **names: Json) -> Branch:
        """`turn` counts the items, passes or attempts from 0. `names` are set within the branch."""

    def subflow(self, name: str, arguments: Json) -> Branch: ...

    async def holds(self, condition: Json) -> bool: ...

    async def value_of(self, expression: Json, **names: Json) -> Json:
        """Evaluates a setting that is marked Hint.CEL and Hint.DEFERRED. What is absent is null."""

    async def text_of(self, template: Json) -> str:
        """Fills in a setting that is marked Hint.DEFERRED."""

    async def compute(self, work: Callable[[], Outcome], on: Json) -> Outcome:
        """Calls `work`, on a thread if the value `on` is large enough to block the event loop."""

    def hide(self, text: str) -> None:
        """Masks the text like a secret, everywhere but in a successful reply."""

    def hide_value(self, value: Json) -> None:
        """Masks it as if the step's Sensitive output named it."""

    def hide_sent(self, credential: str) -> None:
        """Masks a credential that the step derived and sends, such as a fetched token, in the reply too."""

    def without_secrets(self, value: Json) -> Json:
        """Masks the value as a reply is masked, before it is passed from one system to another."""

    def history_hides_any_in(self, json_text: str) -> bool:
        """Whether history would mask some of the value."""

    def secrets_in(self, json_text: str) -> list[str]:
        """The secrets, connections' credentials and tokens fetched with either that the value may hold."""

    def hide_secret(self, secret: str) -> None:
        """Masks it from everyone, as if the run had read it from `secrets`."""

    async def lists_read(self) -> ListNames:
        """The fields of the step's output that later steps take for lists."""

    def log(self, level: LogLevel, text: str) -> None: ...

    async def report_progress(self, progress: float, total: float | None, text: str) -> None: ...

    def remember(self, value: Json) -> Json:
        """For what a container takes from the clock or from chance. A replay of a durable run gets the first value."""

    async def before_commit(self) -> None:
        """For a container that is about to make its steps' writes final. A crash from here on leaves them unknown."""

    async def sleep(self, seconds: float) -> None:
        """A durable run leaves memory for a long one, and does not sleep again when it is replayed."""

    async def put_question(self, question: Question) -> tuple[str, float]:
        """Returns the page where an approval is decided, and when the question expires."""

    async def answer(self) -> Answer:
        """Waits for the answer to the step's question."""

    @property
    def has_attendant(self) -> bool:
        """Whether a person is watching the run, as in Chat."""

    async def ask_attendant(self, question: Question, asker: str) -> Answer: ...

    @property
    def kept_task(self) -> JsonObject | None:
        """What the step gave to `keep_task` before its run last left memory."""

    def keep_task(self, kept: JsonObject) -> None:
        """In a durable run, lets the step leave memory in `wait_for_task`. It is then run again, also after a crash."""

    async def wait_for_task(self, task: RemoteTask, seconds: float, most: float) -> bool:
        """Pauses until the next poll, and for no longer than `most`. True if the time was a person's."""

    def cancel_task(self, connection: Connection, task: RemoteTask) -> "asyncio.Task[bool] | None":
        """Does nothing if another process has taken over the run, and the task with it."""

    def issue_token(
        self, subject: str, scopes: list[str], audience: list[str], claims: JsonObject, expires_at: int
    ) -> str:
        """Issues a Token JWT for the pipelines in `audience`, or for this pipeline if it is empty."""


class StepType(ABC):
    type: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    keywords: ClassVar[tuple[str, ...]] = ()  # search terms for the palette, the most relevant first
    output: ClassVar[str] = ""  # describes the output in the step reference
    output_keys: ClassVar[Mapping[str, str]] = {}  # the output's fixed keys, each with its JSON type or "" for any
    group: ClassVar[Literal["Data", "Systems", "Logic", "Reply", "Other"]] = "Other"
    settings: ClassVar[builtins.type[Settings]]
    starter: ClassVar[JsonObject] = {}  # the `with` of a step that was just added
    icon: ClassVar[str] = "puzzle"
    colour: ClassVar[Literal["blue", "violet", "teal", "amber", "red", "grey"]] = "grey"
    # True if `run` never waits. A call made of such steps alone needs no stream to keep it alive.
    instant: ClassVar[bool] = False
    # True if `run` never looks inside its settings' values, so their size need not be checked.
    only_passes_values: ClassVar[bool] = False
    # If true, a saved test uses a recording instead of running the step and any flows inside it.
    reaches_outside: ClassVar[bool] = True
    copies_values: ClassVar[bool] = False  # it runs the user's code on copies of the flow's values
    packs_text: ClassVar[bool] = False  # its output is a file that is made of its settings
    unpacks_text: ClassVar[bool] = False  # its output is made of pieces of a text in its settings
    waits_for_person: ClassVar[bool] = False  # it puts a question, which makes its tool's runs durable
    ends_flow: ClassVar[bool] = False  # `run` never gives an output, so there is none to pin
    probe_label: ClassVar[str] = ""  # the label of the form's button that calls `probe`
    probes_filled_in: ClassVar[bool] = False  # `probe` gets the settings with their templates filled in
    names_in_deferred: ClassVar[tuple[str, ...]] = ()  # the names that it gives to `value_of`

    # For containers.
    flows: ClassVar[tuple[str, ...]] = ()
    names_its_flows: ClassVar[bool] = False  # the user names the flows, and `flows` lists a new step's defaults
    keeps_steps_inside: ClassVar[bool] = False  # later steps cannot read the steps of its flows
    runs_flows_once: ClassVar[bool] = False  # no flow repeats, and only an OnException can follow another flow
    gives_flows_output: ClassVar[bool] = False  # its output is that of the flow that ran last
    names_in_flows: ClassVar[tuple[str, ...]] = ()
    names_after_flow: ClassVar[tuple[str, ...]] = ()  # names set for conditions that are tested after a flow

    @property
    def may_hold_waits(self) -> bool:
        """Whether a durable run can stop inside the container, and run its code again to go on."""
        return self.waits_for_person or not self.reaches_outside

    @abstractmethod
    async def run(self, settings: Any, context: StepContext) -> Json | Reply:
        """Returns the step's output, or raises StepError. Templates in `settings` are already filled in."""

    # The methods below get the `with` as written, which may be invalid.

    def summary(self, settings: JsonObject) -> str:
        """A few words for the step's card."""
        return ""

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        """What is wrong on save, beyond what the settings model finds."""
        return ()

    def flow_names(self, settings: JsonObject, written: Iterable[str]) -> list[str]:
        return list(written if self.names_its_flows else self.flows)

    def sends_message(self, settings: JsonObject) -> bool:
        """Whether the step only sends the message to the client, unchanged."""
        return False

    def values_copied(self, context: StepContext) -> JsonObject:
        """With `copies_values`: those that the user's code gets, by name."""
        return {}

    def warm_up(self, settings: JsonObject) -> None:  # noqa: B027
        """Called on a thread when a release is loaded, for imports that would delay its first call."""

    def as_recorded(self, settings: JsonObject) -> JsonObject:
        """The settings as history may show them. Here their templates are already filled in."""
        return settings

    async def probe(self, settings: JsonObject, secrets: Mapping[str, str], outside: Outside) -> str:
        """Tries the settings without running the step. Says what it found, or raises StepError."""
        return ""
