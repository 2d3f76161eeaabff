from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from runtime.document import limits
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.problems import Problem
from runtime.outbound.stored_values import Action, Request, StoreFailed
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text


class StoreSettings(Settings):
    action: Action = Field(
        "get", title="Action", description="add stores only if the key is free. increment adds to a number."
    )
    key: Annotated[Text, Hint.KEY] = Field(
        title="Key", description="The name that the value is kept under.", examples=["order:{{ args.id }}"]
    )
    value: Json = Field(None, title="Value", description="Any JSON for set and add. For increment, the amount, or 1.")
    ttl_seconds: int | None = Field(
        None,
        ge=1,
        le=limits.STORED_SECONDS,
        title="Expires after (seconds)",
        description="If not set, it is kept until it is deleted. increment keeps the expiry that a value has.",
    )
    scope: Literal["pipeline", "caller"] = Field(
        "caller",
        title="Scope",
        description="caller gives each caller their own values. Choose pipeline for what they share, "
        "such as a total or a note that an order is paid.",
    )


class Store(StepType):
    type = "store"
    label = "Store"
    description = "Remembers a value from one call to the next."
    keywords = ("remember", "memory", "state", "key value", "counter", "increment", "only once", "cache")
    output = "`value`, and `found` (the key was there before). A failure is `store_error`."
    output_keys = {"value": "", "found": "boolean"}
    group = "Data"
    settings = StoreSettings
    icon = "archive"
    colour = "teal"

    async def run(self, settings: StoreSettings, context: StepContext) -> JsonObject:
        key, value = _checked_key(settings.key), _value_of(settings, context.written)
        text = await context.compute(lambda: compact_json(value), value)
        if len(text.encode(errors="replace")) > limits.STORED_VALUE_BYTES:
            raise StepError("store_error", f"The value is over {limits.STORED_VALUE_BYTES // 1024} KB. Store less.")
        if (values := context.outside.stored_values) is None:
            raise StepError("store_error", "This process has no database to keep values in.")
        request = Request(
            context.store_owner(per_caller=settings.scope == "caller"),
            settings.action,
            key,
            value,
            settings.ttl_seconds,
            hides_key=context.history_hides_any_in(compact_json(key)),
            hides_value=context.history_hides_any_in(f"{{{compact_json(key)}:{text}}}"),
            secrets=context.secrets_in(text),
        )
        try:
            outcome = await values.perform(request)
        except StoreFailed as failure:
            error = StepError("store_error", str(failure))
            raise (error.with_unknown_outcome() if failure.is_outcome_unknown else error) from None
        for secret in outcome.secrets:
            context.hide_secret(secret)
        if outcome.is_hidden:
            await context.compute(lambda: context.hide_value(outcome.value), outcome.value)
        return {"value": outcome.value, "found": outcome.found}

    def summary(self, settings: JsonObject) -> str:
        return f"{as_text(settings.get('action', 'get'))} {as_text(settings.get('key', ''))}".strip()

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        action = settings.get("action", "get")
        if settings.get("key", "?") in ("", None):
            yield Problem(("key",), "Give the key that the value is kept under.")
        if action == "set" and "value" not in settings:
            yield Problem(("value",), "Give the value to store.")
        for name in ("value", "ttlSeconds"):
            if action in ("get", "delete") and settings.get(name) is not None:
                yield Problem((name,), f"The action {action} ignores this. To store a value, choose set.", "warning")


def _checked_key(key: str) -> str:
    if not key.strip():
        raise StepError("store_error", "The key is empty.")
    if len(key) > limits.STORED_KEY_CHARACTERS:
        message = f"The key is over {limits.STORED_KEY_CHARACTERS} characters. Use a shorter one, such as an id."
        raise StepError("store_error", message)
    return key


def _value_of(settings: StoreSettings, written: JsonObject) -> Json:
    if settings.action in ("get", "delete"):
        return None
    if settings.action == "increment" and "value" not in written:
        return 1
    if settings.action == "set" and "value" not in settings.model_fields_set:
        raise StepError("store_error", "The value to store is missing, so nothing was changed.")
    return settings.value
