"""Set-up for MCP clients, ready to paste."""

import json
import shlex
from dataclasses import dataclass

from runtime.document.jsontext import pretty_json
from runtime.document.model import SWITCHES, Trigger

# They call from their own servers, and take only a URL.
_HOSTED = {
    "claude.ai": (
        "Under Customize, Connectors, add a custom connector with this URL, then press Connect. "
        "On a Team or Enterprise plan, an owner adds it first. Claude's apps then have it too."
    ),
    "ChatGPT": (
        "Under Settings, Apps, Advanced settings, turn on Developer mode. "
        "Then create an app with this URL, and OAuth as its authentication."
    ),
}


@dataclass(frozen=True)
class Recipe:
    client: str
    where: str
    text: str


def with_only(trigger: Trigger, way_in: tuple[str, ...]) -> Trigger:
    """The trigger as it is for a caller who takes one of its ways in."""
    return trigger.model_copy(update={switch: switch in way_in for switch in SWITCHES})


def headers_for(trigger: Trigger) -> dict[str, str]:
    headers = {"x-api-key": "YOUR_API_KEY"} if trigger.api_key else {}
    if trigger.external_jwt:
        headers["externalJWT" if trigger.token_jwt else "Authorization"] = "Bearer YOUR_EXTERNAL_JWT"
    if trigger.token_jwt:
        headers["Authorization"] = "Bearer YOUR_TOKEN_JWT"
    return headers


def recipes(slug: str, url: str, trigger: Trigger) -> list[Recipe]:
    headers = headers_for(trigger)
    header_options = [word for name, value in headers.items() for word in ("--header", f"{name}: {value}")]
    server = {"url": url, **({"headers": headers} if headers else {})}
    inspector = [
        "npx",
        # On Node.js 20, npx would pick version 0.15, which replaces the path of the URL with /mcp.
        "@modelcontextprotocol/inspector@latest",
        "--cli",
        url,
        "--transport",
        "http",
        "--method",
        "tools/list",
    ]
    curl = ["curl", url, *header_options, "--header", "Content-Type: application/json", "--data"]
    if trigger.sign_in:
        then, asked = " A browser opens, to sign in.", " Sign in when it asks."
        in_claude_code = " Then type /mcp in Claude Code, choose the server and authenticate."
        last = [
            Recipe("MCP Inspector", f"Run in a terminal, enter the URL and connect.{then}", shlex.join(inspector[:2]))
        ]
    else:
        then = asked = in_claude_code = ""
        last = [
            Recipe("MCP Inspector", "Run in a terminal.", shlex.join(inspector + header_options)),
            Recipe(
                "curl", "Run in a terminal.", shlex.join([*curl, '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'])
            ),
        ]
    last.insert(1, Recipe("Python", f"Needs the package mcp, version 2.{then}", _python(url, headers, trigger.sign_in)))
    return [
        *(Recipe(client, steps, url) for client, steps in _HOSTED.items() if trigger.sign_in and not headers),
        Recipe(
            "Claude Code",
            f"Run in a terminal.{in_claude_code}",
            shlex.join(["claude", "mcp", "add", "--transport", "http", slug, url, *header_options]),
        ),
        Recipe(
            "Claude Desktop",
            f"Add to claude_desktop_config.json. It needs Node.js.{then}",
            pretty_json({"mcpServers": {slug: _bridge(url, headers)}}),
        ),
        Recipe("Cursor", f"Add to .cursor/mcp.json.{asked}", pretty_json({"mcpServers": {slug: server}})),
        Recipe(
            "VS Code", f"Add to .vscode/mcp.json.{asked}", pretty_json({"servers": {slug: {"type": "http", **server}}})
        ),
        *last,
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


def _python(url: str, headers: dict[str, str], signs_in: bool) -> str:
    auth_import = "from mcp.client.oauth import BrowserAuth\n" if signs_in else ""
    auth = 'auth=BrowserAuth("My script"), ' if signs_in else ""
    return f"""\
import asyncio

import httpx2
import mcp
{auth_import}from mcp.client.streamable_http import streamable_http_client

URL = {json.dumps(url)}
HEADERS = {json.dumps(headers)}


async def main():
    async with httpx2.AsyncClient({auth}headers=HEADERS, timeout=60) as http:
        async with mcp.Client(streamable_http_client(URL, http_client=http)) as client:
            print([tool.name for tool in (await client.list_tools()).tools])


asyncio.run(main())"""
