"""The Test panel's form: which block, its arguments as fields or as JSON, and the caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from builder.testing.argument_fields import ArgumentField, fields_for, fill_fields, read_fields
from builder.testing.credentials import ACCEPTED, CREDENTIALS, credential_in
from builder.testing.running import TrialRequest, usual_scopes
from runtime.access.caller import scopes_in
from runtime.document.blocks import Block
from runtime.document.jsontext import BadJson, JsonObject, parse_json, pretty_json
from runtime.document.kinds import input_schema_of, split_name
from runtime.engine.masking.masker import MASK

_UNKNOWN_NAME = "no_such_tool"


@dataclass
class TrialForm:
    block: Block
    fields: list[ArgumentField]
    usual_scopes: str
    is_json: bool = False
    json: str = ""
    name: str = _UNKNOWN_NAME
    claims: str = ""
    scopes: str = ""
    consumer: str = ""
    credential: str = ACCEPTED
    is_incomplete: bool = False  # it was filled in from values that were masked or cut
    seeks_tool: bool = False  # it repeats a run whose tool is gone, so its values go to the tool that is chosen next
    problems: dict[str, str] = field(default_factory=dict)  # by input

    @classmethod
    def blank(cls, draft: JsonObject, block: Block) -> Self:
        fields = fields_for(input_schema_of(block.kind, block.source)) if block.is_operation else []
        scopes = " ".join(usual_scopes(draft, block))
        return cls(block, fields, scopes, is_json=not block.is_operation, scopes=scopes)

    @classmethod
    def repeating(cls, draft: JsonObject, block: Block, record: JsonObject) -> Self:
        """Filled in from a run."""
        form, credentials = cls.blank(draft, block), record.get("credentials") or {}
        form.name = split_name(record.get("tool", ""))[1] or form.name
        form.consumer, form.credential = credentials.get("key") or "", credential_in(record)
        form.claims = pretty_json(credentials["claims"]) if credentials.get("claims") else ""
        if credentials.get("scopes") is not None:
            form.scopes = " ".join(credentials["scopes"])
        if isinstance(arguments := record.get("arguments"), dict):
            form._show(arguments)
        form.is_incomplete = form.holds_mask or not {"arguments", "credentials"}.isdisjoint(record.get("cut", ()))
        return form

    @classmethod
    def from_post(cls, draft: JsonObject, block: Block, posted: Mapping[str, str]) -> Self:
        form = cls.blank(draft, block)
        form.is_json = form.is_json or "json" in posted
        for each in form.fields:
            each.text = posted.get(each.name, "")
        for name in ("json", "name", "claims", "consumer"):
            setattr(form, name, posted.get(name, getattr(form, name)))
        form.credential = posted["credential"] if posted.get("credential") in CREDENTIALS else ACCEPTED
        # Scopes that the user has not touched follow the tool's.
        if posted.get("scopes") != posted.get("usual_scopes"):
            form.scopes = posted.get("scopes", "")
        form.is_incomplete, form.seeks_tool = "is_incomplete" in posted, "seeks_tool" in posted
        return form

    @classmethod
    def carried_over(cls, draft: JsonObject, block: Block, posted: Mapping[str, str]) -> Self:
        """With what was posted for another block."""
        form = cls.from_post(draft, block, posted)
        form.seeks_tool = False
        if form.is_json and block.is_operation:
            form.switch_view()
            form.problems.clear()
        return form

    @property
    def holds_mask(self) -> bool:
        typed = [self.json] if self.is_json else [each.text for each in self.fields]
        return any(MASK in text for text in (*typed, self.claims))

    @property
    def has_unusual_scopes(self) -> bool:
        return _scopes_in_text(self.scopes) != _scopes_in_text(self.usual_scopes)

    @property
    def is_valid(self) -> bool:
        return not self.problems and not any(each.problem for each in self.fields)

    def switch_view(self) -> None:
        """Stays as it is where the other view would lose something."""
        arguments = self._arguments()
        if not self.is_valid:
            return
        if not self.is_json:
            self.json, self.is_json = pretty_json(arguments), True
        elif fill_fields(self.fields, arguments):
            self.is_json = False
        else:
            self.problems["json"] = "The fields cannot show all of this, so it stays as JSON."

    def request(self, ticket: str = "", pins_shown: frozenset[tuple[str, str]] = frozenset()) -> TrialRequest:
        """Of use only if the form is valid afterwards."""
        claims = self._object_in("claims")
        scopes = _scopes_in_text(self.scopes) | scopes_in(claims)
        name, consumer = self.name.strip() or _UNKNOWN_NAME, self.consumer.strip()
        return TrialRequest(
            self.block.key, self._arguments(), name, claims, scopes, consumer, ticket, pins_shown, self.credential
        )

    def _arguments(self) -> JsonObject:
        return self._object_in("json") if self.is_json else read_fields(self.fields)

    def _show(self, arguments: JsonObject) -> None:
        self.json, self.is_json = pretty_json(arguments), self.is_json or not fill_fields(self.fields, arguments)

    def _object_in(self, name: str) -> JsonObject:
        try:
            value = parse_json(getattr(self, name).strip().encode() or b"{}")
        except BadJson as error:
            self.problems[name] = str(error)
            return {}
        if not isinstance(value, dict):
            self.problems[name] = 'Must be a JSON object, such as {"name": "value"}.'
            return {}
        return value


def _scopes_in_text(text: str) -> frozenset[str]:
    return frozenset(text.replace(",", " ").split())
