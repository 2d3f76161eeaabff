"""Finds the operation that a request asks for. A new kind is added to `_KINDS` and `Operations`."""

from dataclasses import dataclass
from typing import Any

from mcp.shared.inbound import NAME_BEARING_METHODS

from runtime.document.jsontext import JsonObject
from runtime.engine.operation import Operation
from runtime.engine.plan import PipelinePlan
from runtime.operations.kind import Kind
from runtime.operations.prompts import Prompts
from runtime.operations.resources import Resources
from runtime.operations.tools import Tools

_KINDS = (Tools, Resources, Prompts)
_NAME_PARAMS = {kind.method: NAME_BEARING_METHODS[kind.method] for kind in _KINDS}


@dataclass(slots=True)
class Match:
    kind: Kind[Any]
    name: str | None  # None if the request is malformed
    operation: Operation | None  # None if nothing has that name


class Operations:
    """All those of one release."""

    def __init__(self, plan: PipelinePlan, has_earlier_runs: bool = False) -> None:
        self.tools, self.resources, self.prompts = Tools(plan, has_earlier_runs), Resources(plan), Prompts(plan)
        kinds: tuple[Kind[Any], ...] = (self.tools, self.resources, self.prompts)
        self.by_method = {kind.method: kind for kind in kinds}

    def match(self, message: JsonObject) -> Match | None:
        """None for a method that runs no operation, such as tools/list."""
        method = message.get("method")
        if not isinstance(method, str) or (kind := self.by_method.get(method)) is None:
            return None
        name = name_in(message)
        return Match(kind, name, None if name is None else kind.match(name))

    def keep_statistics_of(self, replaced: "Operations") -> None:
        """So that a deploy does not forget how much an unchanged operation fetches."""
        for method, kind in self.by_method.items():
            former = {operation.name: operation for operation in replaced.by_method[method].listed}
            for operation in kind.listed:
                before = former.get(operation.name)
                if before and before.block is operation.block:
                    operation.average_fetched = before.average_fetched


def name_in(message: JsonObject) -> str | None:
    """The name is the body's, because older revisions do not check that the Mcp-Name header agrees with it."""
    method, params = message.get("method"), message.get("params")
    if isinstance(method, str) and method in _NAME_PARAMS and isinstance(params, dict):
        name = params.get(_NAME_PARAMS[method])
        return name if isinstance(name, str) else None
    return None
