"""Random nested flows give the same result, and the same effects, wherever they are suspended or crash."""

import asyncio
import itertools
import random
from collections import Counter

import pytest

from runtime.durable.call import Finished
from runtime.durable.journaled_step import JournaledStep
from runtime.outbound import writes
from runtime.steps.email import Email
from runtime.steps.waiting import Answer
from tests.support.documents import container, step, throw, transform
from tests.support.durable import MemoryRun, approval, ask
from tests.support.engine import Engine


class Flows:
    """A failure inside concurrent branches makes a race of which steps run, so only `racy` flows have one there."""

    def __init__(self, seed, racy=False):
        self.random, self.racy = random.Random(seed), racy
        self.names, self.subflows = (f"s{number}" for number in itertools.count()), {}

    def flow(self, depth, may_fail=True):
        return [self.step(depth, may_fail) for _ in range(self.random.randint(1, 3))]

    def step(self, depth, may_fail):
        name, pick = next(self.names), self.random.choice
        leaves = ["effect", "effect", "transform", "ask", "log"] + ["throw"] * may_fail
        kinds = ["block", "choice", "forEach", "together", "loop", "parallel", "retry", "call", "approval"]
        kind = pick(kinds + leaves[:2] if depth else leaves)
        concurrent = self.racy

        def inner(fails=may_fail):
            return self.flow(depth - 1, fails)

        match kind:
            case "effect":
                return step("email", name, connection="mail", to="a@example.com", subject=name, text="{{ uuid() }}")
            case "transform":
                return transform([name, "{{ message }}"], name)
            case "log":
                return step("log", name, text="{{ message }}")
            case "ask":
                return ask(name)
            case "throw":
                return throw(name, name, continueOnError=pick([True, False, False]))
            case "approval":
                return approval(name, inner())
            case "block":
                return container(
                    "block", name, onProcess=inner(True), onException=[*inner(), transform("{{ error.code }}")]
                )
            case "choice":
                cases = [{"when": pick(["true", "false"]), "flow": "yes"}]
                return container("choice", name, {"cases": cases}, yes=inner(), otherwise=inner())
            case "forEach":
                return container("forEach", name, {"items": "[1, 2]"}, each=inner())
            case "loop":
                return container("loop", name, {"while": "index < 1"}, each=inner())
            case "retry":
                return container(
                    "retry", name, {"attempts": 2, "delayMs": 0, "on": pick([None, "true"])}, attempt=inner()
                )
            case "call":
                self.subflows[name] = inner()
                return step("call", name, subflow=name)
            case "together":
                made = container("forEach", name, {"items": "[1, 2, 3]", "concurrency": 2}, each=inner(concurrent))
            case _:
                made = container("parallel", name, first=inner(concurrent), second=inner(concurrent))
        return made | {"continueOnError": concurrent}


@pytest.fixture
def engine(monkeypatch):
    """Its Email step notes its address in the journal in place of sending anything."""

    async def send(self, settings, context):
        write = writes.begin()
        write.state = "unknown"
        engine.effects.append(context.address)
        for _ in range(len(context.address) % 3):
            await asyncio.sleep(0)
        write.state = "done"
        return {"messageId": context.address}

    monkeypatch.setattr(Email, "run", send)
    with Engine() as engine:
        yield engine


def start(engine, seed, racy=False):
    engine.effects, flows = [], Flows(seed, racy)
    steps = flows.flow(2)
    return MemoryRun(
        engine, *steps, subflows=flows.subflows, background=True, on_exception=[transform("{{ error.step }}")]
    )


def story(run):
    return Counter((each.step.name, each.turn, each.status) for each in run.call.trace.steps)


def hand_over_at(monkeypatch, chosen):
    """Suspends the run as it begins a step, once at most for each, if `chosen` says so."""
    begin, seen = JournaledStep._begin, set()

    async def counted(self):
        self.executor.is_handing_over |= self.address not in seen and chosen()
        seen.add(self.address)
        await begin(self)

    monkeypatch.setattr(JournaledStep, "_begin", counted)


@pytest.mark.parametrize("seed", range(40))
def test_the_same_result_when_suspended_at_any_step(engine, monkeypatch, seed):
    straight = start(engine, seed)
    with monkeypatch.context() as patch:
        # Answers that are there at once, so that this run is never replayed.
        patch.setattr(JournaledStep, "answer", accept)
        expected = straight.advance().result, Counter(engine.effects), story(straight)

    chance = random.Random(seed)
    for chosen in (lambda: True, lambda: chance.random() < 0.2):
        with monkeypatch.context() as patch:
            hand_over_at(patch, chosen)
            run = start(engine, seed)
            assert (run.finish().result, Counter(engine.effects), story(run)) == expected


async def accept(self):
    return Answer("accepted", by="boss")


@pytest.mark.parametrize("seed", range(40))
def test_no_effect_is_repeated_or_forgotten_when_branches_race_and_processes_die(engine, monkeypatch, seed):
    chance, run = random.Random(seed), start(engine, seed, racy=True)
    run.dies_at = lambda page: chance.random() < 0.15
    hand_over_at(monkeypatch, lambda: chance.random() < 0.1)
    while not isinstance(run.advance(), Finished):
        for key in run.open if run.ending else ():
            if chance.random() < 0.6:
                run.answer(key, chance.choice(["accepted", "accepted", "declined"]))
    assert not run.ending.failure or run.ending.failure.code != "internal_error"
    assert len(engine.effects) == len(set(engine.effects))
    shown = sum(record.step.type.type == "email" for record in run.call.trace.steps)
    assert shown >= len(engine.effects)
    assert run.ending.has_written or not engine.effects
