"""An Ask step's form, for a person who answers in a browser. `approvals/ask_fields.html` draws it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.core.validators import RegexValidator

from builder.approvals.readable import label_for
from runtime.document.jsontext import BadJson, Json, JsonObject, as_text, parse_json
from runtime.document.question_forms import CONFIRMATION, answered_fields
from runtime.document.schemas import check_any_schema

_MOST_RADIOS = 7
_ABSOLUTE = RegexValidator(r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$", "Enter a whole address, such as https://example.com.")


class AskForm(forms.Form):
    """Once it is valid, `answer` holds the fields that the step gets."""

    answer: JsonObject

    def __init__(self, schema: JsonObject | None, data: Mapping[str, Any] | None = None, prefix: str = "field") -> None:
        super().__init__(data, prefix=prefix, label_suffix="")
        self._schema = schema or CONFIRMATION
        self._properties: JsonObject = self._schema.get("properties", {})
        for name, described in self._properties.items():
            self.fields[name] = field = _field_for(described, name in self._schema.get("required", ()))
            field.label = described.get("title") or label_for(name)
            field.help_text = described.get("description", "")

    def full_clean(self) -> None:
        super().full_clean()
        if not self.is_bound or self.errors:
            return
        sent = {name: _as_json(value, self._properties[name]) for name, value in self.cleaned_data.items()}
        sent = {name: value for name, value in sent.items() if value is not None}
        try:
            self.answer = answered_fields(self._schema, sent)
        except ValueError as misfit:
            # The rules that a Django field does not have, such as `pattern`, are shown at their fields too.
            validator = check_any_schema(self._schema).validator
            for fault in validator.iter_errors(sent) if validator else ():
                if fault.instance_path:
                    self.add_error(str(fault.instance_path[0]), f"{fault.message}.")
            if not self.errors:
                self.add_error(None, str(misfit))

    def in_its_words(self, answer: JsonObject) -> JsonObject:
        """With the labels and the choices' titles that the person saw."""
        shown: JsonObject = {}
        for name, value in answer.items():
            described = self._properties.get(name, {})
            titles = {_posted(each): title for each, title in _choices_of(described.get("items", described))}
            words = [titles.get(_posted(each), each) for each in (value if isinstance(value, list) else [value])]
            label = described.get("title") or name
            shown[f"{label} ({name})" if label in shown else label] = words if isinstance(value, list) else words[0]
        return shown


class _Number(forms.DecimalField):
    """Gives a JSON number with every digit that was typed."""

    def clean(self, value: Any) -> Json:
        number = super().clean(value)
        try:
            return None if number is None else parse_json(str(number))
        except BadJson:
            raise forms.ValidationError("That number has too many digits.") from None


def _field_for(described: JsonObject, is_required: bool) -> forms.Field:
    kind, default = described["type"], described.get("default")
    shared: dict[str, Any] = {"required": is_required, "initial": default}
    if choices := _choices_of(described.get("items", {}) if kind == "array" else described):
        values = {_posted(value): value for value, _ in choices}
        options = [(_posted(value), title) for value, title in choices]
        shared["coerce"] = values.__getitem__
        if kind == "array":
            # To tick nothing is an answer too, unless the form asks for more.
            shared["required"] = is_required and bool(described.get("minItems"))
            shared["initial"] = [_posted(each) for each in default] if isinstance(default, list) else []
            return forms.TypedMultipleChoiceField(choices=options, widget=forms.CheckboxSelectMultiple, **shared)
        shared |= {"initial": None if default is None else _posted(default), "empty_value": None}
        if len(options) <= _MOST_RADIOS:
            return forms.TypedChoiceField(choices=options, widget=forms.RadioSelect, **shared)
        return forms.TypedChoiceField(choices=[("", "Choose…"), *options], **shared)
    if kind in ("number", "integer"):
        shared["initial"] = None if default is None else as_text(default)
        for bound, keyword in (("min_value", "minimum"), ("max_value", "maximum")):
            shared[bound] = Decimal(as_text(described[keyword])) if keyword in described else None
        return _Number(**shared) if kind == "number" else forms.IntegerField(**shared)
    return _text_field(described, shared)


def _text_field(described: JsonObject, shared: dict[str, Any]) -> forms.Field:
    lengths: dict[str, Any] = {"min_length": described.get("minLength"), "max_length": described.get("maxLength")}
    match described.get("format"):
        case "date":
            return forms.DateField(input_formats=["%Y-%m-%d"], widget=forms.DateInput({"type": "date"}), **shared)
        case "date-time":
            with suppress(TypeError, ValueError, OverflowError):
                shared["initial"] = datetime.fromisoformat(shared["initial"]).astimezone(UTC)
            widget = forms.DateTimeInput({"type": "datetime-local", "step": "1"}, "%Y-%m-%dT%H:%M:%S")
            return forms.DateTimeField(input_formats=["%Y-%m-%dT%H:%M"], widget=widget, **shared)
        case "email":
            return forms.EmailField(**shared, **lengths)
        case "uri":
            return forms.CharField(widget=forms.URLInput, validators=[_ABSOLUTE], **shared, **lengths)
    return forms.CharField(**shared, **lengths)


def _choices_of(described: JsonObject) -> list[tuple[Json, str]]:
    """Each value with its title, from any of the ways in which MCP lets a form list them."""
    if titled := [each for each in described.get("oneOf") or described.get("anyOf") or () if _is_choice(each)]:
        return [(each["const"], each.get("title") or as_text(each["const"])) for each in titled]
    if values := described.get("enum"):
        names = described.get("enumNames")
        titles = names if isinstance(names, list) and len(names) == len(values) else values
        return list(zip(values, map(as_text, titles), strict=True))
    return [(True, "Yes"), (False, "No")] if described.get("type") == "boolean" else []


def _is_choice(described: Json) -> bool:
    return isinstance(described, dict) and "const" in described


def _posted(choice: Json) -> str:
    """An empty value would mean that nothing was chosen."""
    return as_text(choice) or '""'


def _as_json(value: Any, described: JsonObject) -> Json:
    """None for a field that was left empty."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    if value == "" and not _choices_of(described):
        # Someone who has deleted a default text does not want it back.
        return "" if "default" in described and "format" not in described else None
    return None if value == [] and described.get("minItems") else value
