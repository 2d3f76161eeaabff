"""Set-up for MCP clients, ready to paste."""

import json
import shlex
from dataclasses import dataclass

from runtime.document.jsontext import pretty_json
from runtime.document.model import Trigger


@dataclass(frozen=True)
class Recipe:
    client: str
    where: str
    text: str


def headers_for(trigger: Trigger) -> dict[str, str]:
    headers = {"x-api-key": "YOUR_API_KEY"} if trigger.api_key else {}
    if trigger.external_jwt:
        headers["externalJWT" if trigger.token_jwt else "Authorization"] = "Bearer YOUR_EXTERNAL_JWT"
    if trigger.token_jwt:
        headers["Authorization"] = "Bearer YOUR_TOKEN_JWT"
    return headers


def recipes(slug: str, url: str, headers: dict[str, str]) -> list[Recipe]:
    header_options = [word for name, value in headers.items() for word in ("--header", f"{name}: {value}")]
    server = {"url": url, **({"headers": headers} if headers else {})}
    inspector = [
        "npx",
        "@modelcontextprotocol/inspector",
        "--cli",
        url,
        "--transport",
        "http",
        "--method",
        "tools/list",
    ]
    curl = ["curl", url, *header_options, "--header", "Content-Type: application/json", "--data"]
    return [
        Recipe(
            "Claude Code",
            "Run in a terminal.",
            shlex.join(["claude", "mcp", "add", "--transport", "http", slug, url, *header_options]),
        ),
        Recipe(
            "Claude Desktop",
            "Add to claude_desktop_config.json. It needs Node.js.",
            pretty_json({"mcpServers": {slug: _bridge(url, headers)}}),
        ),
        Recipe("Cursor", "Add to .cursor/mcp.json.", pretty_json({"mcpServers": {slug: server}})),
        Recipe("VS Code", "Add to .vscode/mcp.json.", pretty_json({"servers": {slug: {"type": "http", **server}}})),
        Recipe("MCP Inspector", "Run in a terminal.", shlex.join(inspector + header_options)),
        Recipe("Python", "Needs the package mcp, version 2.", _python(url, headers)),
        Recipe(
            "curl", "Run in a terminal.", shlex.join([*curl, '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'])
        ),
    ]


def _bridge(url: str, headers: dict[str, str]) -> dict[str, object]:
    """That file takes only local commands. Values go in `env`, because a space in an argument breaks on Windows."""
    arguments = ["-y", "mcp-remote", url, *(["--allow-http"] if url.startswith("http://") else [])]
    variables = {}
    for name, value in headers.items():
        variable = name.upper().replace("-", "_")
        arguments += ["--header", f"{name}:${{{variable}}}"]
        variables[variable] = value
    return {"command": "npx", "args": arguments, **({"env": variables} if variables else {})}


def _python(url: str, headers: dict[str, str]) -> str:
    return f"""\
import asyncio

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

URL = {json.dumps(url)}
HEADERS = {json.dumps(headers)}


async def main():
    async with httpx2.AsyncClient(headers=HEADERS, timeout=60) as http:
        async with mcp.Client(streamable_http_client(URL, http_client=http)) as client:
            print([tool.name for tool in (await client.list_tools()).tools])


asyncio.run(main())"""
