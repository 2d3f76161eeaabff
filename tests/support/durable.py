"""Advances a durable run in process, with its journal in a list. Each stretch starts from the stored pages alone."""

import time
import uuid

from runtime.durable.call import DurableCall, Finished
from runtime.durable.executor import RunState
from runtime.durable.journal import Journal, RunLost
from runtime.operations.tools import tool_operation
from runtime.steps.waiting import Answer
from tests.support.documents import container, pipeline, step, tool
from tests.support.engine import plan_of


def ask(name=None, options=None, **settings):
    return step("ask", name, options, **{"message": "Go ahead?"} | settings)


def approval(name=None, notify=(), **settings):
    return container("approval", name, {"title": "Agree?", "approvers": ["boss"]} | settings, notify=list(notify))


class MemoryRun:
    def __init__(self, engine, *steps, arguments=None, subflows=None, can_ask=True, **keys):
        document = pipeline(tool("t", *steps, **keys))
        document["subflows"] = {name: {"flows": {"onProcess": each}} for name, each in (subflows or {}).items()}
        self.engine, self.arguments, self.can_ask = engine, arguments or {}, can_ask
        self.operation = tool_operation(plan_of(document), "t")
        self.id, self.started_at = str(uuid.uuid4()), time.time()
        self.pages, self.questions, self.answers = [], {}, {}
        self.dies_at = lambda page: False  # if true, the page is not stored and the process is gone
        self.on_start = lambda call: None

    def advance(self, interruption=None):
        """Returns Waiting, Finished, or None after a crash."""
        return self.engine.wait_for(self._advance(interruption))

    async def _advance(self, interruption):
        async def append(page, questions):
            if self.dies_at(page):
                self.call.abandon()
                raise RunLost
            self.pages.append(page)
            self.questions |= {question.id: question for question in questions}

        journal = Journal(self.id.encode(), self.pages, append)
        url_of = "https://toolrail.test/auth/approvals/{}".format
        state = RunState(self.id, self.started_at, journal, url_of, self.can_ask, dict(self.answers), interruption)
        self.call = DurableCall(self.operation, "t", self.arguments, self.engine.environment, state)
        self.on_start(self.call)
        try:
            self.ending = await self.call.ended()
        except RunLost:
            self.ending = None
        return self.ending

    @property
    def open(self):
        """The questions that it waits for, by key."""
        return {self.questions[each].key: self.questions[each] for each in sorted(self.ending.questions)}

    def answer(self, key, outcome="accepted", **members):
        self.answers[self.open[key].id] = Answer(outcome, **members)

    def finish(self):
        """Accepts whatever it asks."""
        while not isinstance(self.advance(), Finished):
            for key in self.open if self.ending else ():
                self.answer(key, by="boss")
        return self.ending

    @property
    def statuses(self):
        return {record.step.name: record.status for record in self.call.trace.steps}
