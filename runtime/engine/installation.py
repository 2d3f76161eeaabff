"""Checks a document against the installation that it is to be deployed in."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from runtime.document.problems import Problem
from runtime.document.wording import suggestion
from runtime.engine.plan import BlockPlan


@dataclass(frozen=True)
class Installation:
    """The names that are set."""

    variables: Collection[str]

    def problems(self, block: BlockPlan) -> Iterator[Problem]:
        for need in block.needs:
            if need.name not in self.variables:
                hint = suggestion(need.name, self.variables) or f" Set it with: toolrail var set {need.name} VALUE"
                yield Problem(need.path, f"The variable {need.name} is not set.{hint}")
