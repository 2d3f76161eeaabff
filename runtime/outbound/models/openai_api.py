"""The chat completions API of OpenAI, which Ollama, vLLM, llama.cpp and many others also serve."""

import openai.resources.chat  # which the SDK would otherwise import at the first request, on the event loop
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from runtime.outbound.client import GuardedClient
from runtime.outbound.models.conversation import Opening
from runtime.outbound.models.exchange import NO_KEY, SCHEMAS_UNTOUCHED, Exchange, ModelWire

_OPENAI = "https://api.openai.com/v1"


def begin(opening: Opening, http: GuardedClient) -> Exchange:
    wire = ModelWire(http)
    base_url = opening.base_url.removesuffix("/chat/completions") or _OPENAI
    client = openai.AsyncOpenAI(
        base_url=base_url, api_key=opening.api_key or NO_KEY, http_client=wire.client, max_retries=0
    )
    provider = (
        OpenAIProvider(openai_client=client)
        if base_url == _OPENAI
        else OpenAICompatibleProvider("compatible", openai_client=client)
    )
    return Exchange(OpenAIChatModel(opening.model, provider=provider, profile=SCHEMAS_UNTOUCHED), opening, wire)
