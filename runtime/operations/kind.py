"""What the gateway needs to know about one kind of operation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Generic, TypeVar, final

from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, ErrorData, RequestParams

from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten
from runtime.engine.operation import Operation
from runtime.engine.plan import Defined, OperationPlan, PipelinePlan
from runtime.engine.results import Result
from runtime.operations.arguments import prepare_arguments
from runtime.operations.sent_arguments import SentArguments
from runtime.steps.base import StepError

Listed = TypeVar("Listed")
_ERROR_CHARACTERS = 100_000  # so that an error fits in one event of a stream


class DefinedOperation(Operation, Generic[Defined]):
    """A tool, a resource or a prompt of the document."""

    def __init__(self, pipeline: PipelinePlan, kind: str, plan: OperationPlan[Defined]) -> None:
        super().__init__(pipeline, kind, plan.definition.name, plan.block, plan.definition.scopes)
        self.plan: OperationPlan[Defined] = plan
        self.input_schema = plan.input_schema

    def prepare_arguments(self, sent: JsonObject) -> tuple[JsonObject, list[str]]:
        prepared = prepare_arguments(self.pipeline, self.plan, sent, self.kind)
        if not self.block.on_process:
            raise StepError("no_flow", f"The {self.kind} {self.name} has no flow yet.")
        return prepared

    def sent_arguments(self, prepared: JsonObject, sent: JsonObject) -> JsonObject:
        return self._sent_arguments.of(prepared, sent)

    @cached_property
    def _sent_arguments(self) -> SentArguments:
        return SentArguments(self.pipeline, self.plan)


class Kind(ABC, Generic[Listed]):
    """One release's operations of one kind.

    A kind never runs an operation or checks a scope. The gateway does both, with whatever `match` returns.
    """

    name: ClassVar[str]  # such as tool
    method: ClassVar[str]  # that runs one, such as tools/call
    params_type: ClassVar[type[RequestParams]]  # the SDK's model of that method's parameters
    has_error_results: ClassVar[bool] = False  # otherwise a failure is a JSON-RPC error

    def __init__(self, listed: Mapping[Operation, Listed]) -> None:
        """`listed` has each operation's entry in a list such as tools/list."""
        self.listed = listed

    @final
    def listing_for(self, caller: Caller) -> list[Listed]:
        return [entry for operation, entry in self.listed.items() if caller.holds(operation.scopes)]

    @abstractmethod
    def match(self, name: str) -> Operation | None:
        """`name` is the caller's text: a tool's name, or a resource's URI."""

    @abstractmethod
    def not_found(self, name: str, caller: Caller, revision: str) -> ErrorData:
        """The answer when nothing matches."""

    def arguments_in(self, params: JsonObject, operation: Operation) -> JsonObject:
        """`params` fit `params_type`."""
        return params.get("arguments") or {}

    def schema_with_headers(self, operation: Operation) -> JsonObject | None:
        """The input schema, if it says that some arguments are repeated in `Mcp-Param-*` headers."""
        return None

    @abstractmethod
    def fit(self, result: Result, revision: str, room: int | None) -> Result:
        """The result as a client of that revision can read it, in at most `room` bytes. May raise StepError."""

    @final
    def outcome(self, result: Result, code: str, revision: str, operation: Operation, name: str) -> JsonObject:
        """The `result` or the `error` member of the response. `code` is that of the call's failure, if it had one."""
        if result.is_error and not self.has_error_results:
            text = shorten(result.text or "It failed.", _ERROR_CHARACTERS)
            return {"error": self.error(code, text, name, revision).model_dump(exclude_none=True)}
        return {"result": self.encode(result, revision, operation, name)}

    def error(self, code: str, text: str, name: str, revision: str) -> ErrorData:
        """A failed call's answer, unless the kind `has_error_results`. The engine has masked `text`."""
        is_callers = code in ("invalid_arguments", "not_found")
        return ErrorData(code=INVALID_PARAMS if is_callers else INTERNAL_ERROR, message=text)

    @abstractmethod
    def encode(self, result: Result, revision: str, operation: Operation, name: str) -> JsonObject:
        """The `result` member of the JSON-RPC response. `name` is what the caller asked for."""
