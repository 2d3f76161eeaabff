"""Compiles a JSON value whose strings are templates into a function that fills them in."""

from collections.abc import Callable, Mapping

from runtime.document.jsontext import Json, as_text
from runtime.document.problems import Path, Problem
from runtime.engine.expressions.expression import Expression, compile_expression
from runtime.engine.expressions.placeholders import split_template
from runtime.engine.expressions.values import ABSENT, ExpressionError

Render = Callable[[Mapping[str, Json]], Json]


def constant(value: Json) -> Render:
    return lambda _: value


def object_of(members: dict[str, Render]) -> Render:
    return lambda variables: {
        key: value for key, render in members.items() if (value := render(variables)) is not ABSENT
    }


class TemplateCompiler:
    """Collects every expression and fault that it meets, each with its path."""

    def __init__(self) -> None:
        self.expressions: list[tuple[Path, Expression]] = []
        self.problems: list[Problem] = []
        self.dynamic_paths: set[Path] = set()  # where the value is not known until a call

    def value(self, value: Json, path: Path) -> Render:
        dynamic_before = len(self.dynamic_paths)
        render = self._value(value, path)
        return render if len(self.dynamic_paths) > dynamic_before else constant(value)

    def expression(self, source: str, path: Path) -> Render:
        self.dynamic_paths.add(path)
        try:
            expression = compile_expression(source)
        except ExpressionError as error:
            self.problems.append(Problem(path, str(error)))
            return constant(None)
        self.expressions.append((path, expression))
        return expression.evaluate

    def _value(self, value: Json, path: Path) -> Render:
        if isinstance(value, dict):
            return object_of({key: self.value(member, (*path, key)) for key, member in value.items()})
        if isinstance(value, list):
            members = [self.value(member, (*path, index)) for index, member in enumerate(value)]
            return lambda variables: [item for render in members if (item := render(variables)) is not ABSENT]
        if isinstance(value, str) and "{{" in value:
            return self._text(value, path)
        return constant(value)

    def _text(self, text: str, path: Path) -> Render:
        self.dynamic_paths.add(path)
        try:
            pieces = list(split_template(text))
        except ExpressionError as error:
            self.problems.append(Problem(path, str(error)))
            return constant(None)
        parts = [self.expression(piece, path) if is_expression else constant(piece) for is_expression, piece in pieces]
        if len(parts) == 1:
            return parts[0]
        return lambda variables: "".join(as_text(part) for render in parts if (part := render(variables)) is not ABSENT)
