"""A test's CEL conditions."""

from collections.abc import Iterator
from functools import lru_cache

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.problems import format_path, shorten
from runtime.document.saved_tests import SavedTest
from runtime.expressions.expression import Expression
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.saved_tests.replay import Replayed

_NAMES = ("result", "args", "steps", "sent", "vars")
_MOST_VALUES_SHOWN = 3


@lru_cache(maxsize=limits.STEPS)
def compile_assertion(source: str) -> Expression:
    if source.lstrip().startswith("{{"):
        raise ExpressionError("Write the expression by itself, without {{ }}.")
    return Expression(source.strip(), _NAMES)


def failed_assertions(test: SavedTest, replayed: Replayed) -> Iterator[str]:
    result = replayed.result
    names = {
        "result": result.as_json() | {"text": result.text},
        "args": test.arguments,
        "steps": replayed.outputs,
        "sent": replayed.sent,
        "vars": test.variables,
    }
    for source in test.assertions:
        about = f"The assertion {shorten(' '.join(source.split()))}"
        try:
            expression = compile_assertion(source)
            value = expression.evaluate(names)
        except ExpressionError as error:
            yield f"{about} cannot be tested. {str(error).partition(' (in ')[0]}"
        else:
            if value is False:
                yield f"{about} is false{_values_behind(expression, names)}."
            elif value is not True:
                yield f"{about} gives {_short(value)}, and must give true or false."


def _values_behind(expression: Expression, names: JsonObject) -> str:
    values = {}
    for read in expression.reads:
        try:
            values[format_path(read.path)] = read.follow(names)
        except LookupError:
            values[format_path(read.path)] = ABSENT
    shown = [f"{path} is {_short(value)}" for path, value in list(values.items())[:_MOST_VALUES_SHOWN]]
    return f": {', '.join(shown)}" if shown else ""


def _short(value: Json) -> str:
    return "absent" if value is ABSENT else shorten(compact_json(value))
