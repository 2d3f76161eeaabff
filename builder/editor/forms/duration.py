"""A length of time, as an amount and a unit. The document keeps it in the one unit that its key names."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import accumulate

from pydantic.fields import FieldInfo

from builder.editor.forms.codecs import Choice, Number
from builder.editor.forms.inputs import FormField, Input, Posted
from runtime.document.jsontext import Json, as_text
from runtime.document.problems import Problem
from runtime.document.wording import TIME_UNITS, duration_in_words, whole_unit_of
from runtime.expressions.values import ABSENT

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)+)\}\}")
_MULTIPLIED = re.compile(r"\{\{ \((.+)\) \* (\d+) \}\}")


class Duration(Input):
    """The input holds the amount, which may be an expression."""

    kind = "duration"

    def __init__(self, stored_in: str, name: str, info: FieldInfo, value: Json, posted: Posted | None) -> None:
        size = TIME_UNITS[stored_in]
        factors = {unit: each // size for unit, each in TIME_UNITS.items() if each >= size}
        shown = info.default if value is ABSENT and isinstance(info.default, int) else value
        amount, unit = _split(shown, stored_in, factors)
        label = re.sub(r" \(\w+\)$", "", info.title or "")
        super().__init__(name, FieldInfo(title=label, description=info.description), amount, posted, Number())
        units = Choice([(each, each) for each in factors])
        self.unit = Input(f"{name}-unit", FieldInfo(title=f"Unit of {label}"), unit, posted, units)
        amount, self.value, self.original = self.value, value, value
        if amount is ABSENT:
            self.value = ABSENT if self.edited else value
        elif self.edited or self.unit.edited:
            try:
                self.value = _multiplied(amount, factors.get(self.unit.value) or factors[unit])
                _require_in_range(self.value, info, size)
            except ValueError as error:
                self.value = value
                self.problems.append(Problem((), str(error)))

    def parts(self) -> Iterator[FormField]:
        yield self
        yield self.unit


def _field(stored_in: str, name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    if value is ABSENT or Number().fits(value):
        return Duration(stored_in, name, info, value, posted)
    return Input(name, info, value, posted)


in_seconds, in_milliseconds = partial(_field, "seconds"), partial(_field, "milliseconds")


def _split(value: Json, stored_in: str, factors: dict[str, int]) -> tuple[Json, str]:
    if value is ABSENT:
        return value, "seconds"
    if type(value) is int and (unit := whole_unit_of(value * TIME_UNITS[stored_in])) in factors:
        return value // factors[unit], unit
    if isinstance(value, str) and (found := _MULTIPLIED.fullmatch(value)) and _is_balanced(found[1]):
        for unit, factor in factors.items():
            if str(factor) == found[2]:
                return f"{{{{ {found[1]} }}}}", unit
    return value, stored_in


def _multiplied(amount: Json, factor: int) -> Json:
    if not isinstance(amount, str):
        product = Decimal(as_text(amount)) * factor
        return int(product) if product == product.to_integral_value() else float(product)
    if factor == 1 and "{{" in amount:
        return amount
    if found := _ONE_EXPRESSION.fullmatch(amount):
        return f"{{{{ ({found[1].strip()}) * {factor} }}}}"
    raise ValueError("Write only a number, such as 2 or 1.5, and choose its unit beside it.")


def _require_in_range(value: Json, info: FieldInfo, size: int) -> None:
    """The model's own message would give the limit in a unit that the user does not see."""
    for rule in () if isinstance(value, str) else info.metadata:
        if (most := getattr(rule, "le", None)) is not None and value > most:
            raise ValueError(f"Must be at most {duration_in_words(most * size)}.")
        if (least := getattr(rule, "ge", None)) is not None and value < least:
            raise ValueError(f"Must be at least {duration_in_words(least * size)}.")


def _is_balanced(code: str) -> bool:
    depths = list(accumulate((character == "(") - (character == ")") for character in code))
    return min(depths) >= 0 and depths[-1] == 0
