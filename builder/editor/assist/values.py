"""Evaluates a step's expressions against the last test run."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from builder.editor.assist.scope import Scope
from runtime.document.blocks import PlacedStep
from runtime.document.hints import Hint, hints_at
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.problems import Path, shorten
from runtime.document.weight import weight_of
from runtime.engine.references import References
from runtime.expressions.templates import Render, TemplateCompiler, Unevaluated
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.steps.registry import step_types

_MOST_VALUES = 100
_SECONDS_FOR_ONE = 1
_SECONDS_FOR_ALL = 3
_LENGTH = 300
_MOST_BYTES = 1024 * 1024
# An evaluation cannot be interrupted, so those that are given up on can hold only these few threads.
_threads = ThreadPoolExecutor(4, "toolrail-previews")


@dataclass(frozen=True)
class Value:
    path: Path  # within the step
    kind: Literal["value", "fails", "unknown"]
    text: str
    note: str = ""


def values_in(step: PlacedStep, scope_for: Callable[[bool], Scope]) -> list[Value]:
    """`scope_for` is told whether the setting is deferred. What does not compile is a problem, and has no value."""
    return list(islice(_values(step, scope_for, time.monotonic() + _SECONDS_FOR_ALL), _MOST_VALUES))


def _values(step: PlacedStep, scope_for: Callable[[bool], Scope], deadline: float) -> Iterator[Value]:
    if (step_type := step_types().get(step.source["type"])) is None:
        return
    for path, text in _texts({key: step.source.get(key) for key in ("with", "when")}, ()):
        compiler = TemplateCompiler(lambda path: hints_at(step_type.settings, path[1:]))
        if path == ("when",):
            render = compiler.bare(text, path)
        elif "{{" in text and len(path) == 2 and Hint.BODY in hints_at(step_type.settings, path[1:]):
            render = _body(compiler, step.source["with"], str(path[1]))
        else:
            render = compiler.value(text, path)
        if not compiler.expressions or any(problem.severity == "error" for problem in compiler.problems):
            continue
        scope = scope_for(bool(compiler.deferred_paths))
        if any(problem.severity == "error" for problem in References(scope.block, None).check(step, compiler)):
            continue
        if compiler.deferred_paths and isinstance(deferred := render({}), Unevaluated):
            render = deferred.render
        if value := _value(path, render, compiler, scope, deadline):
            yield value


def _body(compiler: TemplateCompiler, settings: JsonObject, key: str) -> Render:
    """A body is escaped for its Content-Type, so it is filled in together with that header."""
    if isinstance(headers := settings.get("headers"), dict):
        headers = {name: value for name, value in headers.items() if name.lower() == "content-type"}
    render = compiler.value({"headers": headers, key: settings[key]}, ("with",))
    return lambda variables: render(variables).get(key, ABSENT)


def _value(path: Path, render: Render, compiler: TemplateCompiler, scope: Scope, deadline: float) -> Value | None:
    reads = [read for _, expression in compiler.expressions for read in expression.reads]
    note = ""
    if any(scope.was_cut(read.path) for read in reads):
        note = "The test run kept only the start of this data."
    elif any(read.path[0] == "secrets" for read in reads):
        note = "Secrets are masked."
    try:
        names = scope.as_seen_by(reads, scope.values)
        result = in_time(lambda: render(names), min(deadline - time.monotonic(), _SECONDS_FOR_ONE))
    except TimeoutError:
        return Value(path, "unknown", "This takes too long to show here. Run a test to see it.")
    except ExpressionError as error:
        if not (lacking := next(filter(None, (scope.lacks(read.path[: read.certain]) for read in reads)), "")):
            return Value(path, "fails", f"Fails on the last test run: {shorten(str(error), _LENGTH)}", note)
        # A variable or secret that is not set is a problem already.
        # A run does not record each page's `response`.
        if scope.replay.record is None or lacking.startswith(("vars", "secrets", "response")):
            return None
        return Value(path, "unknown", f"The last test run had no {lacking} here.")
    if result is ABSENT:
        return Value(path, "unknown", "Absent in the last test run, so it is left out.", note)
    if weight_of(result, _MOST_BYTES) > _MOST_BYTES:
        return Value(path, "unknown", "The value is over 1 MB, which is too large to show.")
    return Value(path, "value", shorten(compact_json(result), _LENGTH), note)


def in_time(evaluate: Callable[[], Json], seconds: float) -> Json:
    if seconds <= 0:
        raise TimeoutError
    job = _threads.submit(evaluate)
    try:
        return job.result(seconds)
    finally:
        job.cancel()


def _texts(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str) and value.strip():
        yield path, value
    elif isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*path, key))
