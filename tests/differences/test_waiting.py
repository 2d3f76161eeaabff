import pytest

from builder.differences.access import loosenings
from builder.differences.contracts.operations import broken_operations
from tests.support.documents import container, pipeline, step, tool
from tests.support.ids import as_files

ASK = step("ask", "sure", message="Sure?")
BOSS = step("approval", "boss", {"when": "args.total > 100"}, title="Pay", approvers=["group:managers"])
PAY = step("http", "pay", method="POST", url="https://bank.example/pay")
CALL = step("call", "agree", subflow="agree")


def document(*steps, agree=(BOSS,), **keys):
    refund = tool("refund", *steps, **{"idempotencyKey": "args.id"} | keys)
    return pipeline(refund, slug="shop") | {"subflows": {"agree": {"flows": {"onProcess": list(agree)}}}}


SAFE = document(ASK, CALL, PAY)


@pytest.mark.parametrize(
    ("after", "said"),
    [
        (document(CALL, PAY), "the Ask sure is removed or disabled"),
        (document(ASK, CALL | {"disabled": True}, PAY), "the Approval boss is removed or disabled"),
        (document(ASK, CALL, PAY, agree=[BOSS | {"when": "args.total > 900"}]), "now runs only if args.total > 900"),
        (document(ASK, CALL | {"continueOnError": True}, PAY), "goes on if the Approval boss is refused"),
        (document(ASK, PAY, CALL), "the Approval boss no longer comes before pay"),
        (
            document(ASK, CALL, PAY, agree=[BOSS | {"with": {"title": "Pay", "approvers": ["group:managers", "bo"]}}]),
            "In the tool refund, bo may now decide the Approval boss.",
        ),
        (
            document(
                container("choice", None, {"cases": [{"when": "args.a", "flow": "a"}]}, otherwise=[ASK]), CALL, PAY
            ),
            "the Ask sure now runs only if !(args.a)",
        ),
        (
            document(container("block", onProcess=[ASK], onException=[step("log", text="No")]), CALL, PAY),
            "goes on if the Ask sure is refused",
        ),
        (document(ASK, CALL, PAY, idempotencyKey=""), "The idempotency key of the tool refund is removed"),
        (document(ASK, CALL, PAY, idempotencyKey="args.note"), "changes to args.note"),
    ],
)
def test_a_weaker_safeguard_is_named_as_loosened_access_is(after, said):
    [found] = loosenings(*as_files(SAFE, after))
    assert said in found


@pytest.mark.parametrize(
    "after",
    [
        document(ASK | {"name": "confirm"}, CALL, PAY),
        document(ASK, BOSS, PAY, agree=[]),
        document(ASK, CALL, PAY, agree=[BOSS | {"when": ""}]),
        document(container("block", onProcess=[ASK, CALL, PAY], onException=[step("throw", code="no")])),
    ],
)
def test_the_same_or_a_stricter_safeguard_is_not(after):
    assert loosenings(*as_files(SAFE, after)) == []


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        (document(PAY), SAFE, ["starts_asking", "starts_waiting"]),
        (document(PAY), document(PAY, background=True), ["starts_waiting"]),
        (document(CALL, agree=[]), document(CALL), ["starts_waiting"]),
        (document(PAY), document(ASK | {"disabled": True}, PAY), []),
        (SAFE, document(ASK, PAY, background=True), []),
        (SAFE, document(PAY), []),
    ],
)
def test_a_tool_that_begins_to_wait_can_break_its_callers(before, after, kinds):
    assert [each.kind for tool in broken_operations(*as_files(before, after)) for each in tool.breaks] == kinds
