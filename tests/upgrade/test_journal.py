"""A run that began to wait under an earlier version goes on under this one. Never write `journal-1.jsonl` again."""

import json
from pathlib import Path

from runtime.steps.waiting import Answer
from tests.support.documents import container, step, throw, transform
from tests.support.durable import MemoryRun, approval, ask
from tests.support.engine import Engine, text_of
from tests.support.sql import transaction, write
from tests.support.upstream import web_server

RUN_ID = "01900000-0000-7000-8000-000000000001"
SEEN = ["2026-12-31T13:01:24.885161Z", "7163bdf0-c03d-45e4-b983-6efc87214095", "100", "9.50"]
PAY = step("http", "pay", method="POST", url="{{ vars.api }}/pay", headers={"Idempotency-Key": "{{ uuid() }}"})
STEPS = [
    transform("{{ [string(now()), uuid(), vars.limit, decimal('9.50')] }}", "seen"),
    step("log", "noted"),
    container("forEach", "each", {"items": "[1, 2]", "concurrency": 2}, each=[PAY]),
    container("block", "caught", onProcess=[throw()], onException=[transform("{{ error.code }}")]),
    transaction(write("INSERT INTO t VALUES (1)") | {"name": "row"}) | {"name": "saved"},
    ask("why"),
    approval("boss"),
    transform(
        "{{ [steps.seen, steps.noted[3] * 2, steps.each[1].body, steps.caught, steps.row.rowCount, message.by] }}"
    ),
]


def test_a_stored_journal_is_replayed():
    with web_server() as api, Engine({"api": api.url, "limit": "900"}, {"DB": "sqlite:///missing.db"}) as engine:
        run = MemoryRun(engine, *STEPS)
        run.id, run.pages = RUN_ID, [Path(__file__).with_name("journal-1.jsonl").read_bytes().rstrip()]
        [question] = run.advance().questions
        run.answers[question] = Answer("accepted", by="boss")
        assert json.loads(text_of(run.advance().result)) == [SEEN, "19.00", {"paid": True}, "boom", 1, "boss"]
        assert api.requests == []
