"""Collects one tool's arguments and HTTP settings during an import."""

import re
from dataclasses import dataclass

import jsonschema_rs

from builder.importers.common.expressions import member, template
from builder.importers.common.names import claim_name, is_safe, safe_name
from builder.importers.openapi.description import is_on, prose_at, text_at
from builder.importers.openapi.flattening import FlatSchema
from builder.importers.openapi.names import with_comparison_in_words
from builder.importers.openapi.outcomes import Unusable
from builder.importers.openapi.schemas import InputSchemas, default_of, described
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten

_OWN_TOKEN = re.compile(r"(?i)(authentication token|oauth 2.0 token for the current user)\b")
_DELIMITED = {"spaceDelimited": "space", "pipeDelimited": "pipe", "tabDelimited": "tab"}


@dataclass(frozen=True)
class Argument:
    name: str
    is_certain: bool  # whether `args` always has it

    @property
    def value(self) -> str:
        return member("args", self.name)

    @property
    def optional(self) -> str:
        return member("args", self.name, optional=True)

    @property
    def template(self) -> str:
        return template(self.value if self.is_certain else self.optional)


class Request:
    def __init__(self, schemas: InputSchemas) -> None:
        self.schemas = schemas
        self.flat = schemas.flattener.flat
        self.query: JsonObject = {}
        self.headers: JsonObject = {}
        self.cookies: dict[str, str] = {}  # each an expression that gives name=value, or nothing
        self.styles: dict[str, str] = {}
        self.rest: JsonObject = {}  # the body and `auth`
        self.supplied: set[tuple[str, str]] = set()  # the place and name of each credential; headers in lower case
        self.sends_token = False
        self._properties: JsonObject = {}
        self._required: list[str] = []
        self._reserved: set[str] = set()

    def reserve(self, names: list[str]) -> None:
        """Reserves names that are already valid, so that a sanitized `$top` cannot take the name of a real `top`."""
        self._reserved |= set(filter(is_safe, names))

    def declare(self, wanted: str, place: str, schema: JsonObject, is_required: bool) -> Argument:
        spelled = safe_name(with_comparison_in_words(wanted, schema.get("type") in ("integer", "number")))
        name = spelled or place
        taken = set(self._properties) | (self._reserved - {wanted})
        if name in taken:
            name = claim_name(safe_name(f"{name}_{place}"), taken)
        if name != spelled and not is_safe(wanted):
            # A name that was made up says too little for a model to choose by.
            schema["description"] = f"The API calls this {shorten(wanted, 80)}. {schema.get('description', '')}".strip()
        self._properties[name] = schema
        if is_required and "default" not in schema:
            self._required.append(name)
        return Argument(name, is_required)

    def argument(
        self,
        wanted: str,
        place: str,
        flat: FlatSchema,
        is_required: bool,
        owner: Json = None,
        within: FlatSchema | None = None,
    ) -> Argument:
        """Declares an argument. The description of `owner`, its parameter or body, takes priority over the schema's."""
        schema = self.schemas.add(flat, (within.identity,) if within else ())
        if text := prose_at(owner, "description", self.schemas.longest_description):
            schema["description"] = described(flat, text)
        default = default_of(flat)
        if is_required and isinstance(default, str | int | float) and jsonschema_rs.is_valid(schema, default):
            schema["default"] = default
        return self.declare(wanted, place, schema, is_required)

    def repeats_token(self, name: str, written: Json) -> bool:
        """Whether a parameter or a field only offers another way to send the bearer token, as Slack's `token` does.

        The name alone does not tell: a `token` is as often a cursor, or the one in an invitation.
        """
        is_named = self.sends_token and name.lower() in ("token", "access_token", "oauth_token")
        return is_named and bool(_OWN_TOKEN.match(text_at(written, "description")))

    def has_header(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.headers)

    def kinds(self, flat: FlatSchema) -> set[str]:
        return {*flat.types, *(kind for variant in flat.variants for kind in self.flat(variant).types)}

    def set_style(self, name: str, flat: FlatSchema, written: JsonObject) -> None:
        """For a query parameter or a form's field. `written` has its `style` and `explode`."""
        style, kinds = text_at(written, "style") or "form", self.kinds(flat)
        explode = is_on(written, "explode") if "explode" in written else style == "form"
        if kinds and not kinds & {"array", "object"}:
            return
        if style == "deepObject":
            chosen = "brackets"
        elif not explode:
            chosen = _DELIMITED.get(style, "comma")
        elif "object" in kinds:
            chosen = "spread"
        else:
            return
        if self.styles.setdefault(name, chosen) != chosen:
            raise Unusable(f"The query and the body both have {name}, written in different styles.")

    def input_schema(self) -> JsonObject:
        self.schemas.finish()
        required = {"required": self._required} if self._required else {}
        # Without additionalProperties: false, a misspelled filter would be silently ignored.
        return {"type": "object", "properties": self._properties, **required, "additionalProperties": False}

    def settings(self) -> JsonObject:
        headers = self.headers
        if self.cookies:
            cookies = f"[{', '.join(self.cookies.values())}].filter(each, each != '').join('; ')"
            headers = headers | {"Cookie": template(f"optional.ofNonZeroValue({cookies})")}
        parts = {"query": self.query, "headers": headers}
        styles = {"styles": self.styles} if self.styles else {}
        return {key: value for key, value in parts.items() if value} | self.rest | styles
