"""What the gateway admits and the engine runs."""

from collections.abc import Sequence
from functools import cached_property

from runtime.document.jsontext import Json, JsonObject
from runtime.engine.masking.hidden_arguments import HiddenArguments
from runtime.engine.plan import BlockPlan, PipelinePlan, StepPlan
from runtime.engine.results import Result, flow_result
from runtime.outbound.fetched_bytes import AverageFetchedBytes
from runtime.steps.base import Reply


class Operation:
    """A block of a pipeline, and the scopes that a caller needs to run it.

    This class passes any arguments to the flow and answers with its last message. The subclasses in
    `runtime/operations/` add their own checks.
    """

    finishes_on_disconnect = False
    is_background = False  # its caller is told at once that it has begun, and follows it from there
    has_idempotency_key = False
    step_seconds: float | None = None  # the time that one step may take, where that is less than the timeout
    fails_by_default = False  # whether its answer is an error unless a step says otherwise

    def __init__(
        self, pipeline: PipelinePlan, kind: str, name: str, block: BlockPlan, scopes: Sequence[str] = ()
    ) -> None:
        """`name` is empty if the operation answers names that the caller chooses, as the default route does."""
        self.pipeline = pipeline
        self.kind = kind
        self.name = name
        self.block = block
        self.scopes = scopes
        self.timeout_ms = pipeline.trigger.timeout_ms
        self.input_schema: JsonObject = {}
        # Kept here because pipelines with an identical tool share its compiled block.
        self.average_fetched = AverageFetchedBytes()

    def prepare_arguments(self, sent: JsonObject) -> tuple[JsonObject, list[str]]:
        """Returns the arguments for the flow, and notes for history. Raises StepError if the flow must not run."""
        return sent, []

    def sent_arguments(self, prepared: JsonObject, sent: JsonObject) -> JsonObject:
        """The value of `run.sentArgs`. Raises StepError if the flow must not run."""
        return prepared

    def name_for(self, arguments: JsonObject) -> str:
        """What a client would ask for to run it with these arguments: its name, or a resource's URI."""
        return self.name

    def reply_for(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Reply | None:
        """Runs before masking, so that text which is taken out of a file is masked too."""
        return reply

    def result(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Result:
        """`message` is the flow's last one, and `reply` what a step ended the call with, if any did."""
        return flow_result(message, reply, is_error_by_default)

    def describe_span(self) -> tuple[str, dict[str, str]]:
        """The name and attributes of a call's span."""
        return self.kind, {}

    @cached_property
    def hidden_arguments(self) -> HiddenArguments:
        steps = self.pipeline.lookahead.steps_from(self.block.flows)
        return HiddenArguments.of(self.input_schema, [path for step in steps for path in step.sensitive])

    @cached_property
    def waiting_steps(self) -> frozenset[str]:
        """The types of the steps in its flows that wait for a person."""
        steps = self.pipeline.lookahead.steps_from(self.block.flows, skips_disabled=True)
        return frozenset(step.type.type for step in steps if step.type.waits_for_person)

    @cached_property
    def is_durable(self) -> bool:
        """Whether its runs are kept in the database, so that they can wait and outlive their process."""
        return self.is_background or self.has_idempotency_key or bool(self.waiting_steps)

    @cached_property
    def reads_sent_arguments(self) -> bool:
        steps = self.pipeline.lookahead.steps_from(self.block.flows, skips_disabled=True)
        return any(read.path[:2] == ("run", "sentArgs") for step in steps for read in step.reads)

    @cached_property
    def may_use_database(self) -> bool:
        return self.pipeline.lookahead.names_a_secret(self.block.flows)

    @cached_property
    def steps_with_connections(self) -> list[StepPlan]:
        steps = self.pipeline.lookahead.steps_from(self.block.flows, skips_disabled=True)
        return [step for step in steps if step.connections]
