"""Converts a large value for CEL once in a run, however many items of a loop read it.

CEL keeps a variable's conversion only within one activation, whose variables cannot change. So the expression is
rewritten: each large read gets a variable of its own, and each other read calls a function for its current value.
"""

from collections.abc import Mapping
from typing import Any

from cel_expr_python import cel

from runtime.document.jsontext import Json
from runtime.document.problems import Path
from runtime.document.weight import is_light
from runtime.engine.expressions.reads import placed_reads, select, selection_of
from runtime.engine.expressions.syntax import Node, SyntaxTree, descendants
from runtime.engine.expressions.values import require_readable

CONVERSIONS = "$conversions"  # among a run's variables: its Conversion for each expression and thread
SLOTS = tuple(f"toolrail_large_{number}" for number in range(8))
_CURRENT = "toolrail_current"


def current_value_declaration() -> Any:
    return cel.FunctionDecl(_CURRENT, [cel.Overload(_CURRENT, cel.Type.DYN, [cel.Type.INT])])


class Conversion:
    """For one evaluation at a time."""

    def __init__(self, environment: Any, tree: SyntaxTree, variables: Mapping[str, Json]) -> None:
        """Rewrites `tree`."""
        self._large: dict[Path, Json] = {}
        self._small: list[Path] = []
        for read, node in list(placed_reads(tree.root)):
            if read.path[0] in variables:
                self._redirect(read.path, node, variables)
        values: list[Json] = []
        self._values = values
        self._program = environment.deserialize(tree.serialise())
        current = cel.Function(_CURRENT, [cel.Type.INT], False, values.__getitem__)
        data = {slot: _readable(variables, path) for slot, path in zip(SLOTS, self._large, strict=False)}
        self._activation = environment.Activation(data, [current])

    def fits(self, variables: Mapping[str, Json]) -> bool:
        unchanged = all(_reached(variables, path) is value for path, value in self._large.items())
        return unchanged and all(is_light(_reached(variables, path)) for path in self._small)

    def evaluate(self, variables: Mapping[str, Json]) -> Any:
        self._values[:] = [_readable(variables, path) for path in self._small]
        return self._program.eval(self._activation)

    def _redirect(self, path: Path, node: Node, variables: Mapping[str, Json]) -> None:
        variable = next(part for part in descendants(node) if part.HasField("ident"))
        value = _reached(variables, path)
        if not is_light(value) and (path in self._large or len(self._large) < len(SLOTS)):
            self._large[path] = value
            variable.ident.name = SLOTS[list(self._large).index(path)]
        else:
            variable.ClearField("ident")
            variable.call.function = _CURRENT
            variable.call.args.add(id=(1 << 19) + len(self._small)).constant.integer = len(self._small)
            self._small.append(path)


def _reached(value: Json, path: Path) -> Json:
    """What `select` keeps whole for a read of this path."""
    for key in path:
        if not isinstance(value, Mapping):
            break
        value = value.get(key)
    return value


def _readable(variables: Mapping[str, Json], path: Path) -> Json:
    return require_readable(select(variables, selection_of([path]))[path[0]])
