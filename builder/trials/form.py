"""The Test panel's form: which block, its arguments as fields or as JSON, and the caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from builder.trials.argument_fields import ArgumentField, fields_for
from builder.trials.running import TrialRequest
from runtime.access.caller import scopes_in
from runtime.document.blocks import Block
from runtime.document.jsontext import BadJson, JsonObject, parse_json, pretty_json
from runtime.engine.expressions.values import ABSENT

_UNKNOWN_NAME = "no_such_tool"


@dataclass
class TrialForm:
    block: Block
    fields: list[ArgumentField]
    is_json: bool = False
    json: str = ""
    name: str = _UNKNOWN_NAME
    claims: str = ""
    scopes: str = ""
    consumer: str = ""
    problems: dict[str, str] = field(default_factory=dict)  # by input

    @classmethod
    def blank(cls, block: Block) -> Self:
        source = block.source if block.kind == "tool" else {}
        fields = fields_for(source.get("inputSchema"))
        return cls(block, fields, is_json=block.kind != "tool", scopes=" ".join(source.get("scopes", [])))

    @classmethod
    def repeating(cls, block: Block, record: JsonObject) -> Self:
        """Filled in from a run."""
        form, credentials = cls.blank(block), record.get("credentials") or {}
        form.name = record.get("tool") or form.name
        form.consumer = credentials.get("key") or ""
        form.claims = pretty_json(credentials["claims"]) if credentials.get("claims") else ""
        if credentials.get("scopes") is not None:
            form.scopes = " ".join(credentials["scopes"])
        if isinstance(arguments := record.get("arguments"), dict):
            form.json, form.is_json = pretty_json(arguments), form.is_json or not form._fill_fields(arguments)
        return form

    @classmethod
    def from_post(cls, block: Block, posted: Mapping[str, str]) -> Self:
        form = cls.blank(block)
        form.is_json = "json" in posted
        for each in form.fields:
            each.text = posted.get(each.name, "")
        for name in ("json", "name", "claims", "consumer"):
            setattr(form, name, posted.get(name, getattr(form, name)))
        # Scopes that the user has not touched follow the tool's.
        if posted.get("scopes") != posted.get("tool_scopes"):
            form.scopes = posted.get("scopes", "")
        return form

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
        elif self._fill_fields(arguments):
            self.is_json = False
        else:
            self.problems["json"] = "The fields cannot show all of this, so it stays as JSON."

    def request(self, ticket: str = "") -> TrialRequest:
        """Of use only if the form is valid afterwards."""
        claims = self._object_in("claims")
        scopes = frozenset(self.scopes.replace(",", " ").split()) | scopes_in(claims)
        name = self.name.strip() or _UNKNOWN_NAME
        return TrialRequest(self.block.key, self._arguments(), name, claims, scopes, self.consumer.strip(), ticket)

    def _arguments(self) -> JsonObject:
        if self.is_json:
            return self._object_in("json")
        return {each.key: value for each in self.fields if (value := each.read()) is not ABSENT}

    def _fill_fields(self, arguments: JsonObject) -> bool:
        by_key = {each.key: each for each in self.fields}
        for each in self.fields:
            each.text = ""
        return all(key in by_key and by_key[key].show(value) for key, value in arguments.items())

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
