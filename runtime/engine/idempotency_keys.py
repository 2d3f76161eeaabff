"""A tool's `idempotencyKey`: its checks on Save, and its value for one call."""

import hashlib
from collections.abc import Iterator

from runtime.access.caller import Caller
from runtime.document.jsontext import Json, JsonObject, sorted_json
from runtime.document.model import Trigger
from runtime.document.numbers import as_decimal, with_leaves
from runtime.document.problems import Problem, format_path
from runtime.document.wording import suggestion
from runtime.expressions.checker import parse
from runtime.expressions.expression import Expression
from runtime.expressions.syntax import descendants
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.steps.base import StepError

_MEMBER = "idempotencyKey"
_NAMES = ("args",)
_NO_IDENTITY = (
    "This server asks for no credential, so one caller's key would fetch another's result. "
    "Turn on Sign-in, API Key or a JWT in the trigger."
)


def compile_key(source: str, input_schema: JsonObject, problems: list[Problem]) -> Expression | None:
    """None if the tool has no key, or it is refused. Paths start at the tool."""
    if not (source := source.strip()):
        return None
    try:
        key = _checked(source)
    except ExpressionError as error:
        problems.append(Problem((_MEMBER,), str(error)))
        return None
    declared = input_schema.get("properties")
    for name in dict.fromkeys(str(read.path[1]) for read in key.reads if len(read.path) > 1):
        if isinstance(declared, dict) and name not in declared:
            message = f"args.{name} is not in the input schema.{suggestion(name, declared)}"
            problems.append(Problem((_MEMBER,), message, "warning"))
        elif (("args", name) in (read.path[: read.certain] for read in key.reads)) and _is_optional(name, input_schema):
            message = f"args.{name} is optional, and a call without it is refused. Make it required."
            problems.append(Problem((_MEMBER,), message, "warning"))
    return key


def _checked(source: str) -> Expression:
    if source.startswith("{{"):
        raise ExpressionError("Write the expression by itself, without {{ }}.")
    key = Expression(source, _NAMES)
    for node in descendants(parse(source, _NAMES).root):
        if node.call.function in ("now", "uuid"):
            raise ExpressionError(f"{node.call.function}() differs in each call, so a repeat would not be recognised.")
    if not key.reads:
        raise ExpressionError("This is the same in every call. Use what names the action, such as args.orderId.")
    return key


def _is_optional(name: str, schema: JsonObject) -> bool:
    member = schema["properties"].get(name) if isinstance(schema.get("properties"), dict) else None
    is_required = isinstance(required := schema.get("required"), list) and name in required
    return isinstance(member, dict) and "default" not in member and not is_required


def stranger_problems(source: JsonObject, trigger: Trigger) -> Iterator[Problem]:
    """Anonymous callers all have one id, which is right only where the server's own machine is the one caller."""
    if trigger.open_to in ("anyone", "internal"):
        for index, tool in enumerate(source.get("tools", [])):
            if tool.get(_MEMBER, "").strip():
                yield Problem(("tools", index, _MEMBER), _NO_IDENTITY)


def key_digest(key: Expression, tool: str, arguments: JsonObject, caller: Caller) -> str:
    """Raises StepError for a call that has no key. To run it all the same could make a payment twice."""
    needed = ", ".join(dict.fromkeys(format_path(read.path[1:]) or "its arguments" for read in key.reads))
    advice = f"This tool recognises a repeated call by {needed}. Send a value, and the same one if you try again."
    try:
        value = key.evaluate({"args": arguments})
    except ExpressionError as error:
        raise StepError("invalid_arguments", f"{advice} {error}") from None
    if value is ABSENT or value is None or value in ([], {}) or (isinstance(value, str) and not value.strip()):
        raise StepError("invalid_arguments", advice)
    # One calling pipeline may act for many people, each with their own linked accounts.
    person = caller.person.subject if caller.person else None
    return hashlib.sha256(sorted_json([tool, person, with_leaves(value, _as_written)]).encode()).hexdigest()


def _as_written(leaf: Json) -> Json:
    """So that 7, 7.0 and "7" are one key."""
    return f"{as_decimal(leaf):f}".removesuffix(".0") if isinstance(leaf, float) else str(leaf)
