"""Anthropic's messages API."""

import anthropic.resources.beta  # which the SDK would otherwise import at the first request, on the event loop
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from runtime.outbound.client import GuardedClient
from runtime.outbound.models.conversation import Opening
from runtime.outbound.models.exchange import NO_KEY, SCHEMAS_UNTOUCHED, Exchange, ModelWire

_ANTHROPIC = "https://api.anthropic.com"
_MOST_OUTPUT_TOKENS = 8192  # the API requires a limit


def begin(opening: Opening, http: GuardedClient) -> Exchange:
    wire = ModelWire(http)
    # The SDK adds /v1/messages itself.
    base_url = opening.base_url.removesuffix("/messages").removesuffix("/v1") or _ANTHROPIC
    client = anthropic.AsyncAnthropic(
        base_url=base_url, api_key=opening.api_key or NO_KEY, http_client=wire.client, max_retries=0
    )
    model = AnthropicModel(
        opening.model,
        provider=AnthropicProvider(anthropic_client=client),
        profile=SCHEMAS_UNTOUCHED,
        settings={"max_tokens": _MOST_OUTPUT_TOKENS},
    )
    return Exchange(model, opening, wire)
