"""A conversation, held through pydantic-ai."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress

import httpx2
from pydantic_ai import messages
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.tools import ToolDefinition, ToolDefinitionKind

from runtime.document.jsontext import BadJson, Json, parse_json
from runtime.outbound.client import GuardedClient
from runtime.outbound.lending import bounded, fault_in, lent_client, status_text
from runtime.outbound.models.conversation import ModelRefused, OfferedTool, Opening, ToolAnswer, ToolRequest, Turn
from runtime.outbound.transport import OutboundError

logger = logging.getLogger(__name__)

# Given no key, the SDKs would send the one in this process's environment, to whatever the base URL is.
NO_KEY = "none"
# The default transformers drop keywords and inline $defs.
SCHEMAS_UNTOUCHED = ModelProfile(json_schema_transformer=None)

# The SDKs also add headers from the environment, and facts about this machine.
_SENT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"} | {
    *("authorization", "x-api-key", "anthropic-version", "anthropic-beta")
}
_UNREAD = "The model API's answer could not be read. Check the provider and the base URL."
_ADVICE = {
    400: "The run's details have its reason.",
    401: "Check the API key.",
    403: "Check the API key.",
    404: "Check the base URL and the model's name.",
}


class ModelWire:
    """Carries an SDK's requests, and keeps the last answer in case the SDK cannot read it."""

    def __init__(self, http: GuardedClient) -> None:
        self._http = http
        self.client = lent_client(self._send)
        self.last: httpx2.Response | None = None

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        self.last = None
        response = bounded(await self._http.open(request))
        try:
            await response.aread()
        finally:
            await response.aclose()
        if (status := response.status_code) >= 300:
            raise _refusal(response, f"The model API answered {status_text(status)}. {_ADVICE.get(status, '')}".strip())
        self.last = response
        return httpx2.Response(status, headers=response.headers, content=response.content)


class Exchange:
    def __init__(self, model: Model, opening: Opening, wire: ModelWire) -> None:
        self._model = model
        self._wire = wire
        self._instructions = opening.instructions or None
        self._messages: list[messages.ModelMessage] = [
            messages.ModelRequest([messages.UserPromptPart(content)])
            if role == "user"
            else messages.ModelResponse([messages.TextPart(content)])
            for role, content in opening.history
        ]
        self._parameters = ModelRequestParameters(
            function_tools=[_definition(tool, "function") for tool in opening.tools],
            output_tools=[_definition(opening.answer_tool, "output")] if opening.answer_tool else [],
            output_mode="tool" if opening.answer_tool else "text",
            allow_text_output=opening.answer_tool is None,
        )

    async def send(self, said: str | Sequence[ToolAnswer]) -> Turn:
        parts = [messages.UserPromptPart(said)] if isinstance(said, str) else list(map(_returned, said))
        request = messages.ModelRequest(parts, instructions=self._instructions)
        try:
            response = await model_request(
                self._model, [*self._messages, request], model_request_parameters=self._parameters, instrument=False
            )
        except ContentFilterError:
            raise OutboundError("The model's content filter refused the request.") from None
        except Exception as error:
            if fault := fault_in(error):
                raise fault from None
            # The libraries raise many kinds of error for an answer that they cannot read, and quote it in them.
            logger.warning("A model's answer could not be read: %s", type(error).__name__)
            raise _unread(self._wire.last) from None
        self._messages += [request, response]
        return Turn(
            text=response.text or "",
            requests=[ToolRequest(call.tool_call_id, call.tool_name, _arguments(call)) for call in response.tool_calls],
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
            was_cut=response.finish_reason == "length",
        )


def _definition(tool: OfferedTool, kind: ToolDefinitionKind) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False, kind=kind
    )


def _returned(answer: ToolAnswer) -> messages.ToolReturnPart:
    images = [messages.BinaryContent(data, media_type=media_type) for media_type, data in answer.images]
    return messages.ToolReturnPart(
        answer.request.name,
        [*filter(None, [answer.text]), *images] if images else answer.text,
        answer.request.id,
        outcome="failed" if answer.is_error else "success",
    )


def _arguments(call: messages.ToolCallPart) -> Json:
    # Through text even if the API sent an object, which the library has not held to our limits on JSON.
    text = call.args if isinstance(call.args, str) else json.dumps(call.args or {})
    with suppress(BadJson):
        if isinstance(parsed := parse_json(text.strip() or "{}", repeated_keys=True), dict):
            return parsed
    return text


def _unread(response: httpx2.Response | None) -> OutboundError:
    if response is None:
        return OutboundError(_UNREAD)
    refusal = _refusal(response, _UNREAD)
    # Gateways in front of other providers report their failures with the status 200.
    if isinstance(refusal.body, dict) and refusal.body.get("error"):
        return _refusal(response, f"The model API answered with an error. {_ADVICE[400]}")
    return refusal


def _refusal(response: httpx2.Response, message: str) -> ModelRefused:
    status, body, retry_after = response.status_code, response.text, None
    with suppress(BadJson):
        body = parse_json(body, repeated_keys=True)
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", named := response.headers.get("retry-after", "")):
        retry_after = float(named)
    return ModelRefused(message, status, body, retry_after)
