"""Keeps `steps.<name>` and `workflow.step(N)` pointing at the same steps through an edit."""

import re
from collections.abc import Callable, Mapping

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject
from runtime.engine.compile_steps import hint_of
from runtime.engine.expressions.placeholders import STRING_LITERAL, split_template
from runtime.engine.expressions.values import ExpressionError
from runtime.steps.registry import step_types

# The last alternative takes each string whole, so that nothing inside one is mistaken for a reference.
_REFERENCE = re.compile(
    r"(?<![\w.?])(?:"
    r"steps\s*\.\s*\??\s*(?P<dotted>\w+)"
    r"""|steps\s*\[\s*\??\s*['"](?P<indexed>\w+)['"]\s*\]"""
    r"|workflow\s*\.\s*step\s*\(\s*(?P<number>[0-9]{1,9})\s*\)"
    r""")|['"](?P<tested>\w+)['"]\s+in\s+steps(?![\w.\[])"""
    r"|" + STRING_LITERAL
)


def rewrite_references(step: JsonObject, names: Mapping[str, str], numbers: Mapping[int, int | str]) -> None:
    """Changes `step` in place. A number that maps to a name belonged to a step that was removed."""

    def replace(match: re.Match[str]) -> str:
        if (group := match.lastgroup) is None:
            return match[0]
        if group == "number":
            new = numbers.get(int(match[group]), match[group])
            if isinstance(new, str) and not new.isdigit():
                # Keeping the number would quietly read the step that took its place. This is an error on save.
                return f"steps.{new}"
        else:
            new = names.get(match[group], match[group])
        return f"{match.string[match.start() : match.start(group)]}{new}{match.string[match.end(group) : match.end()]}"

    def in_expression(source: str) -> str:
        return _REFERENCE.sub(replace, source)

    if "when" in step:
        step["when"] = in_expression(step["when"])
    step_type = step_types().get(step["type"])
    for key, value in step.get("with", {}).items():
        hint = hint_of(step_type, key) if step_type else None
        if hint is Hint.CEL and isinstance(value, str):
            step["with"][key] = in_expression(value)
        elif hint is not Hint.LITERAL:
            step["with"][key] = _in_templates(value, in_expression)


def _in_templates(value: Json, rewrite: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: _in_templates(member, rewrite) for key, member in value.items()}
    if isinstance(value, list):
        return [_in_templates(member, rewrite) for member in value]
    if not isinstance(value, str):
        return value
    written, position = "", 0
    try:
        for is_expression, piece in split_template(value):
            written += "{{" + rewrite(piece) + "}}" if is_expression else piece
            position += len(piece) + 4 * is_expression
    except ExpressionError:
        pass
    return written + value[position:]
