"""A form for a tool's arguments, made from its input schema. An input that is left empty is not sent."""

from dataclasses import dataclass
from typing import Literal

from runtime.document.jsontext import BadJson, Json, JsonObject, compact_json, parse_json
from runtime.engine.expressions.values import ABSENT

_MOST_FIELDS = 200


@dataclass
class ArgumentField:
    key: str
    schema: JsonObject
    required: bool
    text: str = ""
    problem: str = ""

    @property
    def name(self) -> str:
        return f"argument:{self.key}"

    @property
    def options(self) -> list[tuple[str, Json]]:
        """Each as its JSON text and its label."""
        values = [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum")
        texts = [(compact_json(value), value) for value in values] if isinstance(values, list) else []
        return [(text, value if isinstance(value, str) else text) for text, value in texts]

    @property
    def widget(self) -> Literal["choice", "text", "json"]:
        return "choice" if self.options else "text" if self.schema.get("type") == "string" else "json"

    @property
    def hint(self) -> str:
        if "default" in self.schema:
            return f"Default: {compact_json(self.schema['default'])}"
        kind = str(self.schema.get("type"))
        return {"string": "", "integer": "5", "number": "2.5", "array": '["a", "b"]', "object": "{}"}.get(kind, "JSON")

    def show(self, value: Json) -> bool:
        """False if this input cannot hold the value."""
        if self.widget == "text":
            self.text = value if isinstance(value, str) else ""
            return bool(self.text) and "\r" not in self.text
        self.text = compact_json(value)
        return self.widget == "json" or self.text in dict(self.options)

    def read(self) -> Json:
        if self.widget == "text":
            return self.text.replace("\r\n", "\n") or ABSENT
        try:
            return parse_json(self.text.encode()) if self.text.strip() else ABSENT
        except BadJson as error:
            is_number = self.schema.get("type") in ("integer", "number")
            self.problem = "Must be a number, such as 5 or 2.5." if is_number else str(error)
            return ABSENT


def fields_for(schema: Json) -> list[ArgumentField]:
    """The draft's schema may be malformed."""
    properties, required = (schema.get(key) if isinstance(schema, dict) else None for key in ("properties", "required"))
    members = list(properties.items())[:_MOST_FIELDS] if isinstance(properties, dict) else []
    return [
        ArgumentField(key, member if isinstance(member, dict) else {}, isinstance(required, list) and key in required)
        for key, member in members
    ]
