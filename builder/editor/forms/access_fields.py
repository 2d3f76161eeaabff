"""The trigger's access fields that are not derived from the model as the others are."""

import re
from dataclasses import dataclass

from pydantic.fields import FieldInfo

from builder.editor.forms import codecs
from builder.editor.forms.fields import Derive, Rows
from builder.editor.forms.inputs import Input, Posted
from runtime.document.jsontext import Json
from runtime.document.model import SignInGrant
from runtime.expressions.values import ABSENT


class Grants(Rows):
    def __init__(self, name: str, info: FieldInfo, value: Json, posted: Posted | None) -> None:
        super().__init__(name, info, {"": SignInGrant}, value, posted)

    @property
    def edited(self) -> bool:
        return bool(self.value != self._original)


@dataclass(frozen=True)
class _ClaimTags(codecs.Tags):
    def read(self, typed: codecs.Typed) -> Json:
        """The spaces in `{{ vars.name }}` do not end a tag."""
        return list(dict.fromkeys(re.findall(r"(?:\{\{[^{}]*\}\}|[^\s,])+", " ".join(typed)))) or ABSENT


def _with(codec: codecs.Codec) -> Derive:
    return lambda name, info, value, posted: Input(name, info, value, posted, codec)


ACCESS_FIELDS: dict[str, Derive] = {
    "signInGrants": Grants,
    "accessMode": _with(codecs.Choice([("all", "Every switch that is on"), ("any", "Any one switch")])),
    "scopeClaims": _with(_ClaimTags()),
}
