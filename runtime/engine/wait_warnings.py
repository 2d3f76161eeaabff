"""Warns on Save of a flow that can wait, but would not do what its author means."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from runtime.document.blocks import Block
from runtime.document.call_tree import Node, call_tree, types_reached
from runtime.document.problems import Problem
from runtime.engine.plan import BlockPlan, FlowPlans, StepPlan
from runtime.engine.references import message_giver
from runtime.outbound.sql.effects import Effects, effects_of
from runtime.outbound.sql.statements import DIALECTS
from runtime.steps.approval import Approval
from runtime.steps.ask import Ask

_Plans = Mapping[tuple[str, str], StepPlan]  # by block key and name
_ASKING = {Ask.type, Approval.type}
_DECIDING = ("choice", "assert", "validate", "script")
_LONG_WAIT_MS = 5_000  # A durable run leaves memory for a longer one.


def wait_warnings(blocks: Sequence[tuple[Block, BlockPlan]]) -> list[Problem]:
    subflows = {block.label: block for block, _ in blocks if block.kind == "subflow"}
    sources = {name: block.source for name, block in subflows.items()}
    waiting = [
        block
        for block, plan in blocks
        if plan.may_wait and (_is_always_durable(block) or _ASKING & types_reached(block.source, sources))
    ]
    if not waiting:
        return []
    plans = {(block.key, step.name): step for block, plan in blocks for step in _steps_in(plan.flows)}
    found: list[Problem] = []
    for block in waiting:
        nodes = [node for node in call_tree(block, subflows) if _key(node) in plans]
        for node in nodes:
            if node.type in _ASKING:
                found += _ignored_refusal(node, nodes, plans)
            if node.type == Approval.type:
                found += _notify_problems(node, plans)
        found += _lost_sql_state(nodes)
    return list(dict.fromkeys(found))


def _ignored_refusal(asking: Node, nodes: list[Node], plans: _Plans) -> Iterator[Problem]:
    # A subflow is judged with each of its callers, whose later steps may be the ones that look at the answer.
    if (absorber := asking.absorber) is None or nodes[0].block.kind == "subflow":
        return
    later = [node for node in nodes if absorber.precedes(node)]
    if absorber.step.source.get("continueOnError"):
        if later and not any(_looks_at(asking, absorber, node, plans) for node in later):
            message = (
                f"If the person refuses {asking.step.name}, or does not answer, {later[0].step.name} runs all the "
                "same. Turn off Continue on error."
            )
            yield Problem((*absorber.step.path, "continueOnError"), message, "warning")
        return
    for node in later:
        if _looks_at(asking, absorber, node, plans):
            return
        if node.writes:
            message = (
                f"If the person refuses {asking.step.name}, or does not answer, OnException handles that and "
                f"{node.step.name} still runs. Put {node.step.name} right after {asking.step.name}, or end "
                "OnException with Throw Error."
            )
            yield Problem(absorber.step.path, message, "warning")
            return


def _looks_at(asking: Node, absorber: Node, reader: Node, plans: _Plans) -> bool:
    """Whether what the reader does may depend on how the absorber ended."""
    plan = plans[_key(reader)]
    related = [node.step for node in (*absorber.lineage, *absorber.and_inside()) if node.block is reader.block]
    # A step that has failed has no output, so any read of that is a test too.
    failed = {
        ("steps", node.step.name) for node in asking.lineage[len(absorber.lineage) - 1 :] if node.block is reader.block
    }
    if not absorber.step.source.get("continueOnError"):
        failed.discard(("steps", absorber.step.name))
    paths = {("steps",), *(("steps", step.name) for step in related)}
    deciding = plan.reads if reader.type in _DECIDING else plan.when_reads
    return (
        any(read.path[0] == "message" or read.path[:2] in paths for read in deciding)
        or any(step.number in plan.numbers_read for step in related)
        or any(read.path[:2] in failed for read in plan.reads)
    )


def _notify_problems(approval: Node, plans: _Plans) -> Iterator[Problem]:
    name = approval.step.name
    inside = [node for child in approval.children for node in child.and_inside() if _key(node) in plans]
    own = [node for node in inside if node.block is approval.block]
    uses_notice = any(read.path[0] == "message" for node in own for read in plans[_key(node)].reads) or any(
        node.type == "call" for node in own
    )
    for node in inside:
        message = ""
        if node.type in _ASKING or _is_long_wait(node):
            message = f"A decision on {name} takes effect only once its notify flow has ended, and this holds that up."
        elif node.type == "respond":
            message = f"This ends the call before anyone can decide on {name}. The agent is told to wait without it."
        elif node.writes and node.type != "email" and not uses_notice:
            message = f"The notify flow runs before anyone has approved. To wait for that, put this step after {name}."
        elif (
            node.block is approval.block
            and (giver := message_giver(node.block, node.step))
            and giver is not approval.step
        ):
            giver_plan = plans.get((node.block.key, giver.name))
            keys = giver_plan.type.output_keys if giver_plan else {}
            if keys and "url" not in keys and any(read.path == ("message", "url") for read in plans[_key(node)].reads):
                message = (
                    f"Here message is the output of {giver.name}, which has no url. Begin the notify flow with a "
                    "Transform named notice whose value is {{ message }}, and read steps.notice.url."
                )
        if message:
            yield Problem(node.step.path, message, "warning")


def _lost_sql_state(nodes: list[Node]) -> Iterator[Problem]:
    """The two cases in which a resumed SQL session refuses a statement."""
    waits = [node for node in nodes if node.type in _ASKING or _is_long_wait(node)]
    statements = [node for node in nodes if node.type == "sql" and isinstance(node.settings.get("query"), str)]
    for node in statements:
        if (wait := next((each for each in reversed(waits) if each.precedes(node)), None)) is None:
            continue
        connection = node.settings.get("connection")
        earlier = [each for each in statements if each.settings.get("connection") == connection and each.precedes(node)]
        before, since = [each for each in earlier if each.precedes(wait)], [e for e in earlier if wait.precedes(e)]
        repeated = {each.settings["query"] for each in since}
        setup = (each for each in before if all(effects.may_prepare_session for effects in _effects(each)))
        lost = [each for each in setup if each.settings["query"] not in repeated]
        message = ""
        if lost and not any(each.settings["query"] == node.settings["query"] for each in lost):
            message = (
                f"What {lost[0].step.name} sets up in the database session, such as a temporary table, is gone after "
                f"{wait.step.name} has waited. Move or copy {lost[0].step.name} to after it."
            )
        elif all(effects.reads_last_insert for effects in _effects(node)) and not any(map(_inserts, since)):
            message = (
                f"The database has forgotten its last insert once {wait.step.name} has waited. Read the id in a step "
                "before it, and pass that as a parameter."
            )
        if message:
            yield Problem((*node.step.path, "with", "query"), message, "warning")


def _effects(node: Node) -> list[Effects]:
    """The type of database is hidden in a secret, so only what holds for every type is reported."""
    return [effects_of(node.settings["query"], dialect) for dialect in DIALECTS]


def _inserts(node: Node) -> bool:
    return any(effects.verb in ("INSERT", "REPLACE") for effects in _effects(node))


def _is_long_wait(node: Node) -> bool:
    return node.type == "wait" and isinstance(ms := node.settings.get("ms"), int | float) and ms > _LONG_WAIT_MS


def _is_always_durable(block: Block) -> bool:
    return bool(block.source.get("background") or block.source.get("idempotencyKey"))


def _key(node: Node) -> tuple[str, str]:
    return node.block.key, node.step.name


def _steps_in(flows: FlowPlans) -> Iterator[StepPlan]:
    for step in chain(*flows.values()):
        yield step
        yield from _steps_in(step.flows)
