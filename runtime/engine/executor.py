"""Decides what it means to run a step: for real, or with an output that was pinned or recorded."""

from collections.abc import Mapping

from runtime.document.jsontext import Json
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.plan import StepPlan
from runtime.engine.step_run import StepRun
from runtime.steps.base import Reply, StepError
from runtime.steps.waiting import Answer, Question

Pins = Mapping[tuple[str, str], Json]  # outputs, by the block's key and the step's name


class Executor:
    """Runs each step for real. A call has one executor, and every step that is not skipped goes through it.

    The engine does all the rest, whatever the executor: conditions, the trace, masking and error handling.
    """

    step_run: type[StepRun] = StepRun
    masks: type[RunMasks] = RunMasks
    run_id = ""  # replaces the one that the run would be given
    # If true, the machine's speed has no effect on the order of steps or of UUIDs. The run may then hold up its loop.
    is_deterministic = False
    has_telemetry = True  # whether the run gives spans, and its Log steps reach the server's log

    def runs_for_real(self, step: StepPlan) -> bool:
        """Of a step that reaches outside. If not, the call needs no linked account for it."""
        return True

    async def execute(self, step: StepRun) -> Json | Reply:
        """Returns the output, a Reply, or ABSENT to skip the step. Raises StepError or ExpressionError."""
        return await step.plan.type.run(await step.checked_settings(), step)

    async def put_question(self, step: StepRun, question: Question) -> tuple[str, float]:
        """Returns the page where it is answered, and when it expires."""
        raise StepError("cannot_ask", "Nobody can be asked from here.")

    async def answer_to(self, step: StepRun) -> Answer:
        """Waits for the answer to the question that the step has put."""
        raise NotImplementedError


LIVE = Executor()


class PinnedExecutor(Executor):
    """For the Test panel. A pinned step has its settings filled in and checked, and then gives its pinned output."""

    def __init__(self, pins: Pins) -> None:
        self._pins = pins

    def runs_for_real(self, step: StepPlan) -> bool:
        return (step.block, step.name) not in self._pins

    async def execute(self, step: StepRun) -> Json | Reply:
        if (key := (step.plan.block, step.plan.name)) not in self._pins:
            return await super().execute(step)
        await step.fill_in_settings()
        step.record.pinned = True
        return self._pins[key]
