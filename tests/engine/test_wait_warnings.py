"""What Save says about a flow that waits."""

import pytest

from runtime.engine.compile import compile_document
from runtime.operations.argument_reads import arguments_read
from tests.support.documents import container, pipeline, schema, step, throw, tool, transform

GO_ON = {"continueOnError": True}
FORM = schema("reason", reason="string", note="string", copies={"type": "integer", "default": 1})
ASK = step("ask", "sure", message="Sure?", schema=FORM)
LOG = step("log", text="Refused")


def approval(*notify, **settings):
    return container("approval", "boss", {"title": "Pay", "approvers": ["ann"]} | settings, notify=list(notify))


def pay(**options):
    return step("http", "pay", options, method="POST", url="https://bank.example/pay")


def sql(name, query, connection="DB"):
    return step("sql", name, connection=connection, query=query, readOnly=False)


def guarded(*steps, on_exception=(LOG,)):
    return container("block", "guard", onProcess=list(steps), onException=list(on_exception))


def compiled(*steps, **keys):
    document = pipeline(tool("t", *steps, **keys))
    document["subflows"] = {"agree": {"flows": {"onProcess": [approval()], "onException": [LOG]}}}
    return compile_document(document)


TEMPORARY, INSERT = sql("make", "CREATE TEMPORARY TABLE t (a int)"), sql("add", "INSERT INTO a VALUES (1)")
LAST_ID, LINK = sql("read", "SELECT last_insert_id() FROM a"), step("log", text="{{ message.url }}")


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([ASK | GO_ON, pay()], "refuses sure, or does not answer, pay runs all the same"),
        ([container("block", onProcess=[approval()]) | GO_ON, pay()], "Turn off Continue on error"),
        ([ASK | GO_ON, pay(when="tool.name == 't'")], "Turn off Continue on error"),
        ([guarded(approval()), LOG, pay()], "OnException handles that and pay still runs"),
        ([step("call", subflow="agree"), pay()], "OnException handles that and pay still runs"),
        ([approval(pay())], "runs before anyone has approved"),
        ([approval(ASK)], "takes effect only once its notify flow has ended"),
        ([approval(step("wait", ms=60_000))], "takes effect only once its notify flow has ended"),
        ([approval(step("respond"))], "ends the call before anyone can decide"),
        ([approval(step("sql", "who", connection="DB", query="SELECT 1"), LINK)], "output of who, which has no url"),
        ([TEMPORARY, ASK, sql("use", "SELECT * FROM t")], "What make sets up in the database session"),
        ([INSERT, approval(), LAST_ID], "forgotten its last insert once boss has waited"),
        ([ASK, transform("{{ steps.sure.reasn }}")], "has no field reasn. Did you mean reason?"),
        ([ASK, transform("{{ steps.sure.note }}")], "fails if the person leaves note empty"),
    ],
)
def test_a_trap_gets_one_warning(steps, said):
    [problem] = compiled(*steps).problems
    assert problem.severity == "warning"
    assert said in problem.message


@pytest.mark.parametrize(
    "steps",
    [
        [ASK, approval(LOG, LINK), pay()],
        [ASK | GO_ON, pay(when="has(steps.sure)")],
        [ASK | GO_ON, transform("{{ steps.?sure.?note }}")],
        [ASK | GO_ON | {"disabled": True}, pay()],
        [guarded(approval(), pay()), LOG],
        [guarded(approval(), on_exception=[LOG, throw()]), pay()],
        [guarded(approval(), on_exception=[transform({})]), pay(when="has(steps.guard.by)")],
        [approval(step("http", method="POST", url="https://chat.example", json="{{ message.url }}"))],
        [TEMPORARY, ASK, TEMPORARY | {"name": "again"}, sql("use", "SELECT * FROM t")],
        [TEMPORARY, ASK, sql("use", "SELECT * FROM t", "OTHER")],
        [container("parallel", one=[TEMPORARY, sql("use", "SELECT * FROM t")], other=[ASK])],
        [ASK, INSERT, LAST_ID],
        [ASK, transform("{{ [steps.sure.reason, steps.sure.copies, ?steps.sure.?note] }}")],
    ],
)
def test_a_sound_flow_gets_none(steps):
    assert compiled(*steps).problems == []


def test_an_approval_passes_the_arguments_on_only_as_its_details():
    notify = step("log", text="{{ message.url }} {{ message.details.amount }}")
    plan = compiled(approval(notify, details="{{ args }}"), transform("{{ message.by }}")).require_plan()
    assert arguments_read(plan, plan.tools[0], ()) == {"amount"}
