"""The questions and approvals that a turn's tools wait for. The person answers them, and never the model."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from asgiref.sync import sync_to_async
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from builder.models import ChatQuestion, Conversation
from builder.pipelines import audit
from builder.testing.waiting import described
from runtime.document.jsontext import JsonObject, compact_json, load_json
from runtime.durable.runs import Refused
from runtime.engine.pausable_call import PausableCall
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.steps.waiting import Answer, Question
from runtime.store.durable import control, questions
from runtime.store.vault import open_vault

# The turn stays in memory while it waits, so a question that is left for longer expires.
LONGEST_WAIT_SECONDS = 900
_POLL_SECONDS = 0.25
_AUDITED = {"accepted": "approved in Chat", "declined": "rejected in Chat"}


def open_questions(conversation: Conversation, ticket: str) -> list[JsonObject]:
    rows, vault = _unanswered(conversation, ticket).order_by("asked_at"), open_vault()
    return [load_json(vault.decrypt(text)) for text in rows.values_list("question", flat=True)]


def give_answer(conversation: Conversation, ticket: str, question_id: str, answer: Answer) -> None:
    """The first one stands."""
    ciphertext = open_vault().encrypt(compact_json(vars(answer)))
    _unanswered(conversation, ticket).filter(pk=question_id).update(answer=ciphertext)


def _unanswered(conversation: Conversation, ticket: str) -> QuerySet[ChatQuestion]:
    return conversation.questions.filter(ticket=ticket, answer="")


class ChatAttendant:
    """Shows a turn's questions to the page that sent its ticket."""

    call: PausableCall

    def __init__(self, conversation: Conversation, ticket: str) -> None:
        self._conversation, self._ticket = conversation, ticket
        self._tester = conversation.user.subject
        self.open_ids: list[str] = []
        self.answered: list[JsonObject] = []  # each with its `outcome`
        self.task_note = ""  # what a remote task that it cannot help with says of itself

    async def answer(self, question: Question, asker: str) -> Answer:
        shown = described(question, str(uuid4()), asker)
        [answer] = (await self._first_answers([shown], question.seconds)).values()
        return answer

    async def wait_for_task(self, task: RemoteTask, seconds: float) -> bool:
        run_id = task.run_id or ""
        if not (approvals := await sync_to_async(self._approvals_of)(run_id) if run_id else []):
            self.task_note = task.message or ""
            try:
                await asyncio.sleep(seconds)
            finally:
                self.task_note = ""
            return False
        ids = {each["id"] for each in approvals}
        answers = await self._first_answers(approvals, LONGEST_WAIT_SECONDS, lambda: _open_ids(run_id) != ids)
        for each in approvals:
            if answer := answers.get(each["id"]):
                await sync_to_async(self._decide)(each, answer)
        return True

    def _approvals_of(self, run_id: str) -> list[JsonObject]:
        """Only where this person's made-up caller made the call. Any other approval is for its approvers."""
        rows = questions.all_questions().filter(pk__in=_open_ids(run_id), is_test=True, caller_subject=self._tester)
        own = (questions.read(row).opened for row in rows.reverse())
        return [described(each.question, each.id, each.key) for each in own]

    def _decide(self, approval: JsonObject, answer: Answer) -> None:
        with suppress(Refused), transaction.atomic():  # If it has closed meanwhile, the tool's result says so.
            questions.decide(approval["id"], answer)
            if action := _AUDITED.get(answer.outcome):
                pipeline = self._conversation.pipeline
                audit.record(answer.by, action, pipeline.slug, approval["step"], project=pipeline.project)

    async def _first_answers(
        self, shown: list[JsonObject], seconds: float, have_changed: Callable[[], bool] = lambda: False
    ) -> dict[str, Answer]:
        """By id. Empty only if the questions have changed."""
        ids, ends_at = [each["id"] for each in shown], time.monotonic() + min(seconds, LONGEST_WAIT_SECONDS)
        await sync_to_async(self._show)(shown)
        self.open_ids = self.open_ids + ids
        answers: dict[str, Answer] = {}
        try:
            while not (answers := await sync_to_async(_answers_to)(ids)) and not await sync_to_async(have_changed)():
                if time.monotonic() > ends_at:
                    answers = dict.fromkeys(ids, Answer("expired"))
                    break
                with self.call.waiting_for("person"):
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.open_ids = [each for each in self.open_ids if each not in ids]
            await sync_to_async(self._withdraw)(ids, answers)
        self.answered += [
            {"kind": each["kind"], "text": each["text"], "outcome": answers[each["id"]].outcome}
            for each in shown
            if each["id"] in answers
        ]
        return answers

    def _show(self, shown: list[JsonObject]) -> None:
        vault = open_vault()
        for each in shown:
            row = {"conversation": self._conversation, "ticket": self._ticket}
            ChatQuestion.objects.get_or_create(
                pk=each["id"], defaults=row | {"question": vault.encrypt(compact_json(each))}
            )

    def _withdraw(self, ids: list[str], answers: dict[str, Answer]) -> None:
        """An approval that is still open stays on the page, with whatever is typed in it."""
        still_open = questions.all_questions().filter(questions.is_open(), pk__in=set(ids) - answers.keys())
        ChatQuestion.objects.filter(pk__in=ids).exclude(pk__in=still_open.values("pk")).delete()

    def clean_up(self) -> None:
        """Also after turns whose process died."""
        self._conversation.questions.filter(ticket=self._ticket).delete()
        ChatQuestion.objects.filter(asked_at__lt=timezone.now() - timedelta(days=1)).delete()


def _open_ids(run_id: str) -> set[str]:
    rows = questions.all_questions("approval").filter(questions.is_open(), run=control.parsed_id(run_id))
    return {str(pk) for pk in rows.values_list("pk", flat=True)}


def _answers_to(ids: list[str]) -> dict[str, Answer]:
    rows = ChatQuestion.objects.filter(pk__in=ids).exclude(answer="").values_list("pk", "answer")
    return {str(pk): Answer(**load_json(open_vault().decrypt(text))) for pk, text in rows}
