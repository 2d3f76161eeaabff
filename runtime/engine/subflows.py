"""Checks the Call steps of a document against its subflows."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from runtime.document import limits
from runtime.document.problems import Problem
from runtime.document.wording import suggestion
from runtime.engine.plan import BlockPlan, Need


def call_problems(calls: list[Need], subflows: Mapping[str, BlockPlan]) -> Iterator[Problem]:
    """`calls` are all of the document's, with paths from its root."""
    made_by: dict[str, list[Need]] = {name: [] for name in subflows}
    for call in calls:
        if call.name not in subflows:
            yield Problem(call.path, f"There is no subflow named {call.name}.{suggestion(call.name, subflows)}")
        elif call.path[0] == "subflows":
            made_by[str(call.path[1])].append(call)
    try:
        order = list(
            TopologicalSorter({name: [call.name for call in made] for name, made in made_by.items()}).static_order()
        )
    except CycleError as error:
        cycle = error.args[1][::-1]
        call = next(call for call in made_by[cycle[0]] if call.name == cycle[1])
        yield Problem(call.path, f"Subflows cannot call each other in a cycle: {' calls '.join(cycle[:10])}.")
        return
    depths: dict[str, int] = {}
    for name in order:
        depths[name] = max([subflows[name].depth, *(call.depth + 1 + depths[call.name] for call in made_by[name])])
    for call in calls:
        if call.path[0] != "subflows" and call.depth + 1 + depths.get(call.name, 0) > limits.CALL_DEPTH:
            yield Problem(
                call.path, f"Subflows and containers are nested more than {limits.CALL_DEPTH} deep from here."
            )
