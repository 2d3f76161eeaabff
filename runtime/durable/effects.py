"""How the journal treats each type of step: whether a replay runs it again, and whether it may change anything."""

from enum import Enum, auto

from runtime.document.jsontext import JsonObject, as_text
from runtime.engine.step_run import StepRun
from runtime.outbound import idempotency
from runtime.steps.agent import Agent
from runtime.steps.base import Settings, StepError, StepType
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.steps.http_settings import HttpSettings
from runtime.steps.sql import SqlSettings
from runtime.steps.store import StoreSettings
from runtime.steps.transaction import Transaction

UNKNOWN_WRITE: JsonObject = {"state": "unknown", "isIdempotent": False}
# In an Approval's notify flow, these are taken to tell the approvers. SQL and Store change data there too.
SENDS_MESSAGES = frozenset({"callMcpTool", "email", "http"})

# What these give follows from their settings, and from what they remember. Running them again stores no value twice.
_COMPUTED = frozenset({"assert", "resolveVariables", "respond", "throw", "transform", "validate", "wait"})
_ERROR_CODES = {
    "agent": "model_error",
    "callMcpTool": "mcp_tool_error",
    "email": "email_error",
    "http": "http_error",
    "sql": "sql_error",
    "store": "store_error",
    "transaction": "sql_error",
}


class Replay(Enum):
    COMPUTED = auto()  # its code runs again, over its steps' entries if it is a container
    RECORDED = auto()  # its entry has its outcome
    ATOMIC = auto()  # a container whose own code has effects, as a commit has: only its steps are replayed


def replay_of(step_type: StepType, has_flows: bool) -> Replay:
    if step_type.type in _COMPUTED or step_type.waits_for_person:
        return Replay.COMPUTED
    if has_flows:
        return Replay.COMPUTED if step_type.may_hold_waits else Replay.ATOMIC
    return Replay.RECORDED


def possible_write(step: StepRun, settings: Settings) -> JsonObject | None:
    """The entry of the write that the step is taken to have made if a crash cuts it short. None if it only reads."""
    step_type, write = step.plan.type, UNKNOWN_WRITE
    if isinstance(settings, HttpSettings):
        if (method := settings.method) in idempotency.READING_METHODS:
            return None
        sent = (value for name, value in settings.headers.items() if name.strip().lower() == idempotency.KEY_HEADER)
        key = "" if (value := next(sent, None)) is None else as_text(value).strip()
        request = {"method": method, "url": "", "key": key, "body": ""}
        return write | {"isIdempotent": idempotency.is_idempotent(method, key), "request": request}
    if isinstance(settings, SqlSettings):
        return None if settings.read_only or step.sql_sessions.is_in_transaction(settings.connection) else write
    if isinstance(settings, StoreSettings):
        return None if settings.action == "get" else write | {"isIdempotent": settings.action == "set"}
    if isinstance(step_type, ConnectMcpServer | Transaction) or (isinstance(step_type, Agent) and not step.servers):
        return None  # A Transaction says for itself when it is about to commit.
    return write if step_type.reaches_outside else None


def cut_short(step_type: StepType) -> StepError:
    message = "Toolrail stopped while this step was under way, and did not repeat it."
    details: JsonObject = {"status": 0, "headers": {}, "body": None} if step_type.type == "http" else {}
    return StepError(_ERROR_CODES.get(step_type.type, "interrupted"), message, details).with_unknown_outcome()
