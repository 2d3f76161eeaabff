"""One prompt in the trigger's form, with its arguments and its message."""

import re
from collections.abc import Iterator
from typing import cast

from pydantic.fields import FieldInfo

from builder.editor.forms import codecs
from builder.editor.forms.completions import Completions, Slot
from builder.editor.forms.fields import Group, Rows
from builder.editor.forms.inputs import Input, Posted
from builder.editor.forms.operation_form import CONTENT, OperationForm
from builder.editor.mapping.writing import path_code
from builder.edits.contents import set_content
from builder.edits.lookup import require_block
from runtime.document.blocks import ON_PROCESS, Block
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS
from runtime.document.model import Prompt
from runtime.document.problems import Problem
from runtime.document.resource_rules import prompt_problems
from runtime.document.shape import part_problems
from runtime.document.wording import suggestion
from runtime.expressions.expression import VARIABLES
from runtime.expressions.placeholders import split_template
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.operations.excerpts import compile_excerpt

# A placeholder that holds one argument and nothing else: args.topic, args.?topic, args['a-b'], or only topic.
_ARGUMENT = re.compile(r"args\.\??(\w+)|args\[\??'([\w.-]+)'\]|(?P<bare>[\w.-]+)", re.ASCII)


class PromptForm(OperationForm):
    kind = KINDS["prompt"]
    keys = ("name", "title", "description", "scopes", "arguments")

    def __init__(self, definition: JsonObject, posted: Posted | None, block: Block | None) -> None:
        super().__init__(definition, posted, block)
        self.arguments = cast(Rows, self.group.fields["arguments"])
        former = [each["name"] for each in definition.get("arguments", [])]
        slots = {
            row_id: Slot(former[int(row_id)] if row_id.isdecimal() else "", row.members.get("name", ""))
            for row_id, row in self.arguments.rows.items()
        }
        # A file may offer values for an argument that it does not have.
        strays = (name for name in definition.get("completions", ()) if name not in former)
        slots |= {f"stray{index}": Slot(name, name) for index, name in enumerate(strays)}
        self.completions = Completions("prompt.completions", definition.get("completions", ABSENT), slots, posted)
        for _, _, values in self.rows:
            values.label = "Completions"  # The name beside it changes as it is typed.
        message = definition.get(CONTENT, ABSENT)
        self.text = Input("prompt.text", FieldInfo(title="Message"), message, posted, codecs.Paragraphs())
        self._add_field("completions", self.completions)
        self._add_field(CONTENT, self.text)

    @property
    def rows(self) -> list[tuple[str, Group, Input]]:
        return [(row_id, row, self.completions.inputs[row_id]) for row_id, row in self.arguments.rows.items()]

    @property
    def stray_completions(self) -> list[Input]:
        return [each for slot_id, each in self.completions.inputs.items() if slot_id not in self.arguments.rows]

    def add_argument(self) -> Group:
        row = self.arguments.add("")
        self.completions.add(list(self.arguments.rows)[-1], Slot("", ""))
        return row

    def remove_argument(self, row_id: str) -> Group | None:
        if row := self.arguments.rows.pop(row_id, None):
            self.completions.remove(row_id)
        return row

    @property
    def definition(self) -> JsonObject:
        members = self.group.members
        if CONTENT in members and (self.text.edited or members.get("arguments") != self.original.get("arguments")):
            members[CONTENT] = "".join(self._with_arguments_written_out(members[CONTENT]))
        return members

    def _with_arguments_written_out(self, message: str) -> Iterator[str]:
        """So that `{{ topic }}` works, a renamed argument is followed, and a missing optional one fails no call."""
        required = {each["name"]: each.get("required") for each in self._named_arguments}
        renamed = {slot.former: slot.name for slot in self.completions.slots.values()}
        for is_placeholder, piece in _pieces(message):
            name = self._argument_in(piece) if is_placeholder else ""
            if name and (name := name if name in required else renamed.get(name, "")) in required:
                yield f"{{{{ {path_code(['args', name], [] if required[name] else [1])} }}}}"
            else:
                yield f"{{{{{piece}}}}}" if is_placeholder else piece

    @property
    def _named_arguments(self) -> list[JsonObject]:
        return [row.members for row in self.arguments.rows.values() if "name" in row.members]

    def _argument_in(self, expression: str) -> str:
        if not (found := _ARGUMENT.fullmatch(expression.strip())):
            return ""
        # After another step, `{{ message }}` is that step's output, even if an argument has the name.
        if found["bare"] == "message" and self.block and len(self.block.flow(ON_PROCESS)) > 1:
            return ""
        return next(filter(None, found.groups()))

    def _own_problems(self, definition: JsonObject, others: list[JsonObject]) -> Iterator[Problem]:
        for _, row, values in self.rows:
            if values.typed and not row.members:
                row.attach(Problem(("name",), "Give this argument a name."))
        outline = {"name": "prompt"} | {
            key: definition[key] for key in ("arguments", "completions") if key in definition
        }
        if not part_problems(Prompt, outline):
            yield from prompt_problems(Prompt.model_validate(outline))
            if message := self.definition.get(CONTENT):
                yield from self._unknown_arguments(message) or self._compile_problems(outline, message)

    def _unknown_arguments(self, message: str) -> list[Problem]:
        """In plainer words than the compiler's, and as errors, because every call would fail."""
        names = [each["name"] for each in self._named_arguments]
        read = (piece.strip() for is_placeholder, piece in _pieces(message) if is_placeholder)
        plain = (self._argument_in(each) for each in read if each.startswith(("args.", "args[")) or _is_unknown(each))
        return [
            Problem((CONTENT,), f"No argument is named {name}.{suggestion(name, names) or ' Add it under Arguments.'}")
            for name in plain
            if name and name not in names
        ]

    def _compile_problems(self, outline: JsonObject, message: str) -> Iterator[Problem]:
        flows = {"flows": self.block.source.get("flows", {})} if self.block else {}
        key = self.kind.key(outline["name"])
        document = set_content({"slug": "form", "trigger": {}, "prompts": [outline | flows]}, key, message)
        block = require_block(document, key)
        path = (*block.lane_path(ON_PROCESS), len(block.flow(ON_PROCESS)) - 1, "with")
        for problem in compile_excerpt(document, block).compiled.problems:
            if problem.path[: len(path)] == path:
                yield Problem((CONTENT,), problem.message, problem.severity)


def _pieces(message: str) -> list[tuple[bool, str]]:
    try:
        return list(split_template(message))
    except ExpressionError:
        return [(False, message)]


def _is_unknown(expression: str) -> bool:
    """Whether it is a single word that means nothing to an expression."""
    return expression.isidentifier() and expression not in (*VARIABLES, "true", "false", "null")
