"""What the rows give on the data of the last test: each row's value, and the result checked against its schema."""

from collections.abc import Iterator
from functools import lru_cache

from builder.editor.assist.scope import Scope
from builder.editor.assist.values import in_time
from builder.editor.mapping import templates, writing
from builder.editor.mapping.input_tree import sample_of
from builder.editor.mapping.setting import Setting
from builder.editor.mapping.writing import Loops
from builder.editor.mapping.xml_lists import with_lists_read_by
from runtime.document.faults import describe_faults
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, compact_json, pretty_json
from runtime.document.problems import errors_in, shorten
from runtime.document.schemas import check_any_schema
from runtime.document.weight import weight_of
from runtime.engine.references import References
from runtime.expressions.expression import VARIABLES, Expression
from runtime.expressions.reads import Read
from runtime.expressions.templates import Render, TemplateCompiler
from runtime.expressions.values import ABSENT, ExpressionError

_SECONDS = 3
_MOST_BYTES = 4 * 1024 * 1024
_SHOWN_CHARACTERS = 20_000
_CHARACTERS_PER_TOKEN = 4
_REQUIRED = ": is required"
_TO_GET = {"error": "Run one that fails", "response": "Run one with no Items or Next page"}
_CUT = "The test kept only the start of its data, so a real call has more items, and other counts and totals."


class Preview:
    def __init__(self, setting: Setting, scope: Scope, text: str) -> None:
        """Raises ValueError if the text is not JSON where it has to be."""
        self._setting, self._scope = setting, scope
        self._template = setting.value_of(text)
        # Without these two, a setting is filled in at once and by itself.
        hints = setting.field.hints - {Hint.DEFERRED, Hint.BODY} | ({Hint.CEL} if setting.is_cel else set())
        self._compiler = TemplateCompiler(lambda _: hints)
        self._render: Render = self._compiler.value(self._template, ())
        expressions = (each.source for _, each in self._compiler.expressions if isinstance(each, Expression))
        self._sample = with_lists_read_by(expressions, scope, scope.as_seen_by(self._reads, sample_of(scope)))
        if Hint.DEFERRED in setting.field.hints:
            # It may still read what only a deferred setting can, such as `error`.
            self._compiler.deferred_paths.add(())
        self.value: Json = ABSENT

    def describe(self, rows: JsonObject | None) -> JsonObject:
        references = References(self._scope.block, self._scope.block.source.get("inputSchema"))
        problems = [*self._compiler.problems, *references.check(self._scope.viewpoint.step, self._compiler)]
        described: JsonObject = {"problems": [str(problem) for problem in problems[:5]], "notes": [], "values": {}}
        try:
            if rows:
                described["values"] = in_time(lambda: dict(self._values_in(rows)), _SECONDS)
            if not errors_in(problems):
                self._add_result(described)
        except TimeoutError:
            described["notes"].append("This takes too long to show here. Run a test to see it.")
        return described

    @property
    def _reads(self) -> list[Read]:
        return [read for _, expression in self._compiler.expressions for read in expression.reads]

    def _lacking(self, reads: list[Read] | tuple[Read, ...]) -> str:
        """What is read that no test has given a value to."""
        has_record = self._scope.replay.record is not None
        paths = (read.path[: read.certain] for read in reads if read.path[0] in VARIABLES)
        return next(filter(None, (self._scope.lacks(path if has_record else path[:1]) for path in paths)), "")

    def _add_result(self, described: JsonObject) -> None:
        if lacking := self._lacking(self._reads):
            has_record = self._scope.replay.record is not None
            again = _TO_GET.get(lacking, "Run it again")
            start = f"The last test had no {lacking} here. {again}" if has_record else "Run a test"
            described["notes"].append(f"{start} to see the result.")
            return
        if any(self._scope.was_cut(read.path) for read in self._reads):
            described["notes"].append(_CUT)
        try:
            value = in_time(lambda: self._render(self._sample), _SECONDS)
        except ExpressionError as error:
            described["problems"].append(f"This fails on the last test's data. {_cause_of(error)}")
            return
        if value is ABSENT:
            described["notes"].append(
                "There is nothing to show yet." if self._template is ABSENT else "It is left out."
            )
            described["problems"] += self._misfits({})
        elif weight_of(value, _MOST_BYTES) > _MOST_BYTES:
            described["notes"].append("The result is over 4 MB, which is too large to show.")
        else:
            if self._setting.mode == "condition" and not isinstance(value, bool):
                described["problems"].append("A condition must give true or false. Compare this value with another.")
            described["problems"] += self._misfits(value)
            self.value = value = self._as_sent(value)
            described["result"] = shorten(pretty_json(value), _SHOWN_CHARACTERS)
            described["size"] = self._size(value) if self._setting.mode == "json" else ""

    def _as_sent(self, value: Json) -> Json:
        """A tool sends a decimal as a number where its output schema wants one."""
        schema = self._setting.expected[0] if self._setting.is_result else None
        validator = check_any_schema(schema).validator if schema else None
        return validator.with_decimals_as_numbers(value) if validator else value

    def _misfits(self, value: Json) -> list[str]:
        schema, owner = self._setting.expected
        if not schema or not (validator := check_any_schema(schema).validator):
            return []
        if owner == "the query" and isinstance(self._template, dict) and isinstance(value, dict):
            value = dict.fromkeys(self._template) | value  # A parameter that is left out is NULL.
        owner = owner.replace("the tool's", "the").capitalize()
        lines = [line[2:] for line in describe_faults(validator, self._as_sent(value), "the result").splitlines()]
        missing = [line.removesuffix(_REQUIRED) for line in lines if line.endswith(_REQUIRED)]
        refused = [f"{owner} refuses {line}." for line in lines if not line.endswith(_REQUIRED)]
        return [f"{owner} requires {shorten(', '.join(missing))}."] * bool(missing) + refused[:3]

    def _size(self, value: Json) -> str:
        sources = {read.path[: 2 if read.path[0] == "steps" else 1] for read in self._reads}
        read = [Read(path, 0).follow(self._sample) for path in sources if path[0] not in ("vars", "secrets")]
        tokens, before = _tokens_in(value), sum(_tokens_in(each) for each in read if each is not ABSENT)
        return f"about {_roughly(tokens)} token{'s' * (tokens != 1)}" + f", from {_roughly(before)}" * (before > tokens)

    def _values_in(self, rows: JsonObject) -> Iterator[tuple[str, JsonObject]]:
        return self._values(rows, (), self._sample)

    def _values(self, node: JsonObject, loops: Loops, names: JsonObject) -> Iterator[tuple[str, JsonObject]]:
        """By the id that the browser gave each row. A row inside a list shows the first item that it is used for."""
        if node["kind"] == "condition":
            for row in node["rows"]:
                yield from self._shown(row["left"], writing.comparison_code(row, loops), loops, names)
        elif node["kind"] != "line":
            for row in node["rows"]:
                yield from self._values(row["value"], loops, names)
        elif not loops and not self._setting.is_cel and len(writing.parts_of(node)) > 1:
            yield from self._shown_template(node, names)
        else:
            cel = writing.value_cel(node, loops)
            shown = dict(self._shown(node, cel.or_absent if cel else None, loops, names))
            yield from shown.items()
            for each in (part for part in node["parts"] if part["kind"] == "each"):
                yield from self._values_inside(node, each, loops, names, "fails" in shown.get(node.get("id", ""), {}))

    def _values_inside(
        self, line: JsonObject, each: JsonObject, loops: Loops, names: JsonObject, has_failed: bool
    ) -> Iterator[tuple[str, JsonObject]]:
        inner = (*loops, each["item"])
        every = _list_of(writing.list_code(each), loops, names)
        if not every:
            return
        items = _list_of(writing.items_code(each, loops), loops, names)
        for row in each["where"]["rows"] if each["where"] else ():
            if code := writing.comparison_code(row, inner):
                counted = f"size({writing.list_code(each)}.filter({each['item']}, {code}))"
                for key, shown in self._shown(row["left"], counted, loops, names):
                    if "fails" not in shown:
                        yield key, {"text": f"{int(shown['text']):,} of {len(every):,}"}
                    elif items is None:  # Otherwise another row keeps the items that it would fail on from it.
                        yield key, shown
        if each["sort"] and items != []:
            yield from self._values(each["sort"], inner, names | {each["item"]: (items or every)[0]})
        if items is None:
            return
        if len(items) < len(every) and not each["operations"] and not has_failed:
            yield line.get("id", ""), {"text": f"{len(items):,} of {len(every):,} items"}
        if items:
            yield from self._values(each["value"], inner, names | {each["item"]: items[0]})

    def _shown(
        self, node: JsonObject, code: str | None, loops: Loops, names: JsonObject
    ) -> Iterator[tuple[str, JsonObject]]:
        try:
            if code and not self._lacking([r for r in _compiled(code, loops).reads if r.path[0] not in loops]):
                yield node.get("id", ""), _summary(_compiled(code, loops).evaluate(names))
        except ExpressionError as error:
            yield node.get("id", ""), {"text": _cause_of(error), "fails": True}

    def _shown_template(self, line: JsonObject, names: JsonObject) -> Iterator[tuple[str, JsonObject]]:
        compiler = TemplateCompiler()
        render = compiler.value(templates.write_template(line), ())
        try:
            if compiler.problems:
                raise ExpressionError(compiler.problems[0].message)
            if not self._lacking([read for _, expression in compiler.expressions for read in expression.reads]):
                yield line.get("id", ""), _summary(render(names))
        except ExpressionError as error:
            yield line.get("id", ""), {"text": _cause_of(error), "fails": True}


@lru_cache(maxsize=1024)
def _compiled(code: str, loops: Loops) -> Expression:
    return Expression(code, tuple(dict.fromkeys((*VARIABLES, *loops))))


def _list_of(code: str, loops: Loops, names: JsonObject) -> list[Json] | None:
    try:
        value = _compiled(code, loops).evaluate(names)
    except ExpressionError:
        return None
    return value if isinstance(value, list) else None


def _cause_of(error: ExpressionError) -> str:
    """Without the expression, which someone who works with rows has never seen."""
    cause = shorten(str(error).partition(" (in ")[0], 300)
    is_about_absence = cause.startswith("There is no field") or "null" in cause
    return cause + " If it can be missing, add “if empty”." * is_about_absence


def _summary(value: Json) -> JsonObject:
    if value is ABSENT:
        return {"text": "left out", "absent": True}
    if isinstance(value, dict | list):
        return {"text": f"{len(value):,} {'field' if isinstance(value, dict) else 'item'}{'s' * (len(value) != 1)}"}
    return {"text": shorten(compact_json(value), 200)}


def _tokens_in(value: Json) -> int:
    return -(-len(value if isinstance(value, str) else compact_json(value)) // _CHARACTERS_PER_TOKEN)


def _roughly(count: int) -> str:
    return f"{round(count, min(0, 2 - len(str(count)))):,}"
