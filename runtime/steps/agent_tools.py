"""The tools that an agent offers its model, and what the model is told of their results."""

import asyncio
import base64
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import shorten
from runtime.outbound.mcp.connection import Connection, ToolResult
from runtime.outbound.mcp.failures import McpFailure, OutcomeUnknown
from runtime.outbound.mcp.own import TOO_DEEP
from runtime.outbound.models.conversation import OfferedTool, ToolAnswer, ToolRequest
from runtime.outbound.models.portable import free_name, is_usable
from runtime.outbound.writes import OUTCOME_UNKNOWN
from runtime.steps.base import StepContext, StepError
from runtime.steps.call_mcp_tool import step_error_of
from runtime.steps.connect_mcp_server import seconds_to_connect
from runtime.steps.remote_calls import RemoteCall

ANSWER_TOOL = "final_answer"

# The image types that both providers accept.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class _RemoteTool:
    server: str
    connection: Connection
    listed: JsonObject

    @property
    def is_safe_to_repeat(self) -> bool:
        hints = self.listed.get("annotations", {})
        return bool(hints.get("idempotentHint") or hints.get("readOnlyHint"))


class Toolbox:
    def __init__(self, context: StepContext, timeout_ms: int | None) -> None:
        self._context = context
        self._timeout_ms = timeout_ms
        self._unknown_writes: list[
            tuple[str, Json]
        ] = []  # the name and arguments of each write whose outcome is unknown
        self._remotes: dict[str, _RemoteTool] = {}  # by the name that the model knows
        self.skipped_servers: list[str] = []
        self.calls: list[JsonObject] = []

    @property
    def offered(self) -> list[OfferedTool]:
        return [
            OfferedTool(name, _description_of(remote.listed), remote.listed["inputSchema"])
            for name, remote in self._remotes.items()
        ]

    @property
    def guidance(self) -> list[str]:
        """The servers' instructions for the model."""
        said = {remote.connection.instructions.strip(): remote.server for remote in self._remotes.values()}
        return [f"The server {server} says of its tools:\n{text}" for text, server in said.items() if text]

    async def discover(self, patterns: list[str] | None) -> None:
        wanted = ["*.*" if pattern == "*" else pattern for pattern in (["*"] if patterns is None else patterns)]
        servers = [
            (server, connection)
            for server, connection in self._context.servers
            if any(fnmatchcase(server, pattern.partition(".")[0]) for pattern in wanted)
        ]
        listings = await asyncio.gather(*(self._listing(*server) for server in servers))
        found = [remote for listing in listings for remote in listing]
        for pattern in patterns or ():
            if pattern != "*" and not any(_matches(remote, pattern) for remote in found):
                self._context.log("warning", f"No connected server has a tool that matches {pattern}.")
        allowed = [remote for remote in found if any(_matches(remote, pattern) for pattern in wanted)]
        allowed = await self._usable(allowed)
        # Two steps may have connected the very same server.
        distinct = {(remote.connection, remote.listed["name"]): remote for remote in allowed}.values()
        uses = Counter([ANSWER_TOOL, *(remote.listed["name"] for remote in distinct)])
        for remote in distinct:
            name = remote.listed["name"]
            name = name if uses[name] == 1 else f"{remote.server}_{name}"
            self._remotes[free_name(name, {ANSWER_TOOL, *self._remotes})] = remote

    async def use(self, request: ToolRequest) -> ToolAnswer:
        """Calls a tool. A failure is returned to the model, which may correct it on its next turn."""
        remote = self._remotes.get(request.name)
        server, tool = (remote.server, remote.listed["name"]) if remote else (None, shorten(request.name, 128))
        with self._context.outgoing("tool", f"{server}.{tool}" if remote else tool, request.arguments) as traced:
            try:
                result = await self._call(remote, request)
            except McpFailure as failure:
                traced.error = step_error_of(failure)
                answer = ToolAnswer(request, traced.error.message, is_error=True)
                is_unknown = isinstance(failure, OutcomeUnknown)
            else:
                is_unknown = bool(result.unknown_outcome)
                traced.output, traced.run_id = result.as_json(), result.run_id
                answer = _answer_of(request, result, self._context)
                if answer.is_error:
                    traced.error = StepError("mcp_tool_error", shorten(answer.text, 2000))
        if is_unknown and remote and not remote.is_safe_to_repeat:
            self._unknown_writes.append((request.name, request.arguments))
        if answer.is_error and TOO_DEEP in answer.text:
            # Fail the step. If the model retried at every level of a recursive call, the cost would grow exponentially.
            raise StepError("too_deep", TOO_DEEP)
        call = {"server": server, "tool": tool, "arguments": request.arguments}
        self.calls.append(call | {"text": answer.text, "isError": answer.is_error, "runId": traced.run_id})
        return answer

    async def _call(self, remote: _RemoteTool | None, request: ToolRequest) -> ToolResult:
        if remote is None:
            raise McpFailure(f"There is no such tool. The tools are: {', '.join(self._remotes) or 'none'}.")
        if not isinstance(request.arguments, dict):
            raise McpFailure("The arguments are not a valid JSON object. Correct them and call the tool again.")
        if (request.name, request.arguments) in self._unknown_writes:
            raise McpFailure(f"{OUTCOME_UNKNOWN} for the same call made earlier, so it was not sent again.")
        # A tool that hangs must leave the model time to answer without it.
        seconds = self._timeout_ms / 1000 if self._timeout_ms else self._context.seconds_left * 2 / 3
        name = remote.listed["name"]
        call = RemoteCall(self._context, remote.connection, f"{remote.server}.{name}", seconds)
        answer = await call.start(name, request.arguments)
        return answer if isinstance(answer, ToolResult) else await call.follow(answer)

    async def _usable(self, remotes: list[_RemoteTool]) -> list[_RemoteTool]:
        schemas = [remote.listed["inputSchema"] for remote in remotes]
        verdicts = await self._context.compute(lambda: list(map(is_usable, schemas)), schemas)
        usable = []
        for remote, verdict in zip(remotes, verdicts, strict=True):
            if verdict:
                usable.append(remote)
            else:
                tool = shorten(remote.listed["name"], 128)
                note = f"Skipped the tool {tool}, whose inputSchema is not valid JSON Schema."
                self._context.log("warning", f"{remote.server}: {note}")
        return usable

    async def _listing(self, server: str, connection: Connection) -> list[_RemoteTool]:
        try:
            tools = await connection.tools(seconds_to_connect(self._context))
        except McpFailure as error:
            self._context.log("warning", f"Going on without the tools of {server}. {error}")
            self.skipped_servers.append(server)
            return []
        for note in connection.notes:
            self._context.log("warning", f"{server}: {note}")
        return [_RemoteTool(server, connection, listed) for listed in tools]


def _matches(remote: _RemoteTool, pattern: str) -> bool:
    server, _, tool = pattern.partition(".")
    return fnmatchcase(remote.server, server) and fnmatchcase(remote.listed["name"], re.sub(r"[?[]", r"[\g<0>]", tool))


def _description_of(listed: JsonObject) -> str:
    return str(listed.get("description") or listed.get("title") or "")


def _answer_of(request: ToolRequest, result: ToolResult, context: StepContext) -> ToolAnswer:
    texts, images = [result.text or ("" if result.structured is None else as_text(result.structured))], []
    for block in result.content:
        inner = block.get("resource", block)
        if image := _image_in(inner):
            images.append(image)
        elif block["type"] == "resource_link":
            texts.append(as_text(block))
        elif "text" not in inner:
            texts.append(f"[Content of type {inner.get('mimeType', 'unknown')}, which cannot be shown.]")
    # A server may echo the credential that it was sent, and the model's provider must not learn it.
    text = context.without_secrets("\n".join(filter(None, texts)))
    if len(text) > limits.TOOL_RESULT_CHARACTERS:
        text = f"{text[: limits.TOOL_RESULT_CHARACTERS]}\n[Cut here. The whole result has {len(text):,} characters.]"
    return ToolAnswer(request, text or ("" if images else "[The tool returned nothing.]"), result.is_error, images)


def _image_in(block: JsonObject) -> tuple[str, bytes] | None:
    media_type = block.get("mimeType", "").partition(";")[0].strip().lower().replace("/jpg", "/jpeg")
    if media_type in _IMAGE_TYPES:
        with suppress(ValueError):
            if data := base64.b64decode(block.get("data") or block.get("blob", "")):
                return media_type, data
    return None
