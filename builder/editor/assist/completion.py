"""What can be typed next in a field."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from builder.editor.assist.caret import Caret, caret_in, open_placeholder
from builder.editor.assist.functions import FUNCTIONS, METHODS
from builder.editor.assist.scope import ArgumentsScope, Scope
from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.problems import Path, shorten
from runtime.expressions.values import ABSENT
from runtime.operations.arguments import applying_schemas
from runtime.steps.python_source import NAMES as SCRIPT_NAMES

_MOST_OPTIONS = 1_000
_LISTED_ITEMS = 3
_TYPES: dict[type, str] = {list: "array", str: "string", dict: "object"}
_CEL_FIELD = re.compile(r"(?!(?:in|true|false|null)\Z)[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Option:
    label: str
    detail: str
    insert: str
    back: int = 0  # how many characters before the word it replaces too


@dataclass(frozen=True)
class Completions:
    options: list[Option]
    eager: bool = False  # worth showing before a letter is typed


@dataclass(frozen=True)
class _Known:
    """A value, as far as a sample and a schema tell."""

    sample: Json
    schema: Json
    root: JsonObject  # which `$ref` points into
    optional: bool = False

    def keyword(self, name: str) -> Iterator[Json]:
        return (part[name] for part in applying_schemas(self.schema, self.root, set(), {}) if name in part)

    @property
    def keys(self) -> list[str]:
        declared = [key for properties in self.keyword("properties") for key in properties]
        return list(dict.fromkeys([*declared, *(self.sample if isinstance(self.sample, dict) else ())]))

    @property
    def type(self) -> str:
        declared = _TYPES.get(type(self.sample)) or next(self.keyword("type"), "")
        return " or ".join(declared) if isinstance(declared, list) else str(declared)

    @property
    def detail(self) -> str:
        if isinstance(self.sample, list):
            return f"{len(self.sample)} item{'' if len(self.sample) == 1 else 's'}"
        if self.sample is not ABSENT:
            return shorten(compact_json(self.sample), 60)
        words = (self.type or next(self.keyword("title"), ""), "optional" if self.optional else "")
        return ", ".join(filter(None, words))

    def member(self, key: str | int) -> "_Known":
        if isinstance(key, int) and not isinstance(self.sample, dict) and str(key) not in self.keys:
            sample = self.sample[key] if isinstance(self.sample, list) and key < len(self.sample) else ABSENT
            return _Known(sample, next(self.keyword("items"), None), self.root)
        key = str(key)
        schema = next((properties[key] for properties in self.keyword("properties") if key in properties), None)
        is_certain = any(key in names for names in self.keyword("required")) or (
            isinstance(schema, dict) and "default" in schema
        )
        sample = self.sample.get(key, ABSENT) if isinstance(self.sample, dict) else ABSENT
        return _Known(sample, schema, self.root, not is_certain)


def complete(language: str, before: str, scope: Scope | ArgumentsScope) -> Completions:
    """`before` is the field's text up to the word that is being typed."""
    if language == "sql" and isinstance(scope, Scope):
        return _parameters(before, scope)
    code = before if language in ("cel", "python") else open_placeholder(before.replace('\\"', '"'))
    is_python = language == "python"
    if code is None or (caret := caret_in(code, is_python)) is None:
        return Completions([])
    if not caret.path:
        return Completions(list(_names(scope, caret, is_python)), eager=not code.strip() and not is_python)
    if is_python and caret.path[0] not in (*SCRIPT_NAMES, *caret.loop_variables):
        return Completions([])
    # Inside a JSON string, a double quote has to be escaped.
    escaped = before.endswith(f'\\"{caret.begun}') and language == "json"
    return Completions(list(islice(_members(scope, caret, is_python, escaped), _MOST_OPTIONS)), eager=True)


def _parameters(before: str, scope: Scope) -> Completions:
    parameters = scope.viewpoint.step.source.get("with", {}).get("params")
    if not re.search(r"(?<![:\w]):\Z", before[-2:]) or not isinstance(parameters, dict):
        return Completions([])
    return Completions([Option(name, shorten(as_text(value), 60), name) for name, value in parameters.items()], True)


def _names(scope: Scope | ArgumentsScope, caret: Caret, is_python: bool) -> Iterator[Option]:
    for name in caret.loop_variables:
        yield Option(name, _resolve(scope, caret, (name,)).detail, name)
    for name in scope.schema["properties"]:
        if name in SCRIPT_NAMES or not is_python:
            yield Option(name, scope.meaning(name), name)
    for signature, meaning in {} if is_python else FUNCTIONS.items():
        yield _call(signature, meaning)


def _members(scope: Scope | ArgumentsScope, caret: Caret, is_python: bool, escaped: bool) -> Iterator[Option]:
    if caret.path == ("workflow",):
        yield from (Option(f"step({step.number})", step.name, f"step({step.number})") for step in scope.steps)
        return
    known, back = _resolve(scope, caret, caret.path), len(caret.opener)
    for key in known.keys:
        detail = known.member(key).detail
        if caret.quote:
            if key.startswith(caret.begun) and not re.search(r"""['"\\\n]""", key):
                closer = "\\" * escaped + caret.quote + (")" if "(" in caret.opener else "]")
                yield Option(key, detail, key + closer, len(caret.begun))
        elif is_python:
            yield Option(key, detail, f"[{json.dumps(key, ensure_ascii=False)}]", back)
        elif _CEL_FIELD.fullmatch(key):
            yield Option(key, detail, key)
        else:
            literal = json.dumps(key, ensure_ascii=False)[1:-1].replace('\\"', "\\x22").replace("'", "\\'")
            yield Option(key, detail, f"[{caret.opener[1:]}'{literal}']", back)
    if caret.quote:
        return
    if known.type == "array":
        count = len(known.sample) if isinstance(known.sample, list) else 1
        for index in range(min(count, _LISTED_ITEMS)):
            yield Option(f"[{index}]", known.member(index).detail, f"[{index}]", back)
    for signature, meaning in {} if is_python else METHODS.get(known.type, {}).items():
        yield _call(signature, meaning)


def _resolve(scope: Scope | ArgumentsScope, caret: Caret, path: Path) -> _Known:
    for name, items in reversed(caret.loop_variables.items()):
        if path[0] == name:
            path = (*items, 0, *path[1:])
    known = _Known(scope.values, scope.schema, scope.schema["properties"]["args"])
    for key in path:
        known = known.member(key)
    return known


def _call(signature: str, meaning: str) -> Option:
    return Option(signature, meaning, signature if signature.endswith("()") else signature.partition("(")[0] + "(")
