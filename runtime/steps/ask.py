from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from runtime.document import limits
from runtime.document.hints import Hint
from runtime.document.jsontext import JsonObject, as_text, compact_json
from runtime.document.problems import Problem, errors_in
from runtime.document.question_forms import CONFIRMATION, form_problems
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text
from runtime.steps.waiting import Question


class AskSettings(Settings):
    message: Annotated[Text, Hint.MULTILINE] = Field(
        min_length=1,
        title="Question",
        description="The person who uses the client sees this. The model cannot answer it.",
        examples=["Refund {{ args.amount }} for order {{ args.id }}?"],
    )
    form: JsonObject | None = Field(
        None, alias="schema", title="Form", description="Fields to fill in. With none, the person accepts or declines."
    )
    expires_in_seconds: int = Field(900, ge=1, le=limits.WAITING_SECONDS, title="Expires in (seconds)")


class Ask(StepType):
    type = "ask"
    label = "Ask"
    description = "Asks the person who uses the client to confirm, or to fill in a form."
    keywords = ("confirm", "question", "user", "human", "person", "input", "form", "elicit", "are you sure")
    output = "The answer's fields. It fails with `declined`, `expired` or `cannot_ask`."
    group = "Logic"
    settings = AskSettings
    starter = {"message": "Do you want to go ahead?"}
    icon = "message-circle-question-mark"
    colour = "amber"
    waits_for_person = True

    async def run(self, settings: AskSettings, context: StepContext) -> JsonObject:
        form = {**CONFIRMATION, **(settings.form or {})}
        if faults := errors_in(list(form_problems(form))):
            raise StepError("cannot_ask", f"The form is not valid. {faults[0]}")
        await context.put_question(Question("ask", settings.message, settings.expires_in_seconds, form))
        answer = await context.answer()
        if answer.outcome == "expired":
            raise StepError("expired", "The user did not answer in time.")
        if answer.outcome == "undecidable":
            raise StepError("cannot_ask", answer.comment)
        if answer.outcome == "declined":
            raise StepError("declined", "The user declined. Do not try again unless they ask you to.")
        return answer.fields

    def summary(self, settings: JsonObject) -> str:
        return as_text(settings.get("message", ""))

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        # A form with a placeholder, such as choices from a query, is checked when the step runs.
        if isinstance(form := settings.get("schema"), dict) and "{{" not in compact_json(form):
            yield from (problem.under("schema") for problem in form_problems({**CONFIRMATION, **form}))
