"""Makes the tool that stands for a remote one, and recognises such a tool in a draft."""

from collections.abc import Iterable
from dataclasses import dataclass

from builder.importers.common.expressions import escaped, unescaped
from builder.importers.mcp.server import Listed, Server
from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, steps_within
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.model import Annotations
from runtime.document.problems import errors_in, shorten
from runtime.document.schemas import check_schema

DEFINITION = ("title", "description", "inputSchema", "outputSchema", "annotations")
_ANNOTATIONS = {field.alias or name for name, field in Annotations.model_fields.items()}
_LONGEST_NAME = 1_000


@dataclass(frozen=True)
class RemoteTool:
    name: str
    definition: JsonObject  # the keys of DEFINITION that it has
    note: str = ""

    @property
    def is_read_only(self) -> bool:
        return self.definition.get("annotations", {}).get("readOnlyHint") is True

    @property
    def sizes(self) -> tuple[int, int]:
        """The bytes that it adds to `tools/list`, and those that its output schema adds to them."""
        whole = {"name": self.name} | self.definition
        without = {key: value for key, value in whole.items() if key != "outputSchema"}
        size, whole_size = (len(compact_json(each).encode()) + 1 for each in (without, whole))
        return size, whole_size - size


def usable_tools(listed: Listed) -> tuple[list[RemoteTool], list[str]]:
    """Also gives a sentence for each tool that cannot be used."""
    usable, skipped = [], list(listed.notes)
    if (unnamed := len(listed.malformed) - len(listed.notes)) > 0:
        skipped.append(f"Skipped {unnamed:,} more that are not valid MCP.")
    for tool in listed.tools:
        name = tool["name"]
        # Call MCP Tool trims the name that it is given.
        if not name or name != name.strip() or len(name) > _LONGEST_NAME:
            skipped.append(f'Skipped the tool "{shorten(name, 128)}", whose name is empty, padded or too long.')
        elif fault := _fault_in(tool["inputSchema"]):
            skipped.append(f"Skipped the tool {shorten(name, 128)}, whose inputSchema cannot be used. {fault}")
        else:
            usable.append(_read(tool))
    return usable, skipped


def flows_for(server: Server, remote_name: str) -> JsonObject:
    """Merging knows the steps `request` and `result` by these names."""
    address = {key: value for key, value in (("connection", server.connection), ("url", server.url)) if value}
    call = {"server": "server", "tool": escaped(remote_name), "arguments": "{{ run.sentArgs }}"}
    # Not `error.details` whole: the engine takes reading that as a sign that the flow reports an unknown outcome.
    refusal = "{{ {'content': error.details.content, 'structured': error.details.structured} }}"
    failure = [{"type": "text", "text": "{{ error.code }}: {{ error.message }}"}]
    return {
        ON_PROCESS: [
            {"type": "connectMcpServer", "name": "server", "with": address},
            {"type": "callMcpTool", "name": "request", "with": call},
            {"type": "respond", "name": "result", "with": {"passOn": "{{ message }}"}},
        ],
        ON_EXCEPTION: [
            {
                "type": "respond",
                "name": "refused",
                "when": "error.code == 'mcp_tool_error' && has(error.details.content)",
                "with": {"passOn": refusal},
            },
            {"type": "respond", "name": "failed", "with": {"content": failure}},
        ],
    }


def stands_for_remote(tool: JsonObject, is_recorded: bool, subflows: Iterable[JsonObject] = ()) -> bool:
    """Not true of one that merely calls a server. An imported tool's steps may have moved to one of `subflows`."""
    steps = _steps_of(tool)
    if is_recorded and any(step["type"] == "call" for step in steps):
        steps += (step for subflow in subflows for step in _steps_of(subflow))
    passes_on = any(step["type"] == "respond" and "passOn" in step.get("with", {}) for step in steps)
    return (is_recorded or passes_on) and any(step["type"] == "callMcpTool" for step in steps)


def remote_behind(tool: JsonObject, is_recorded: bool) -> tuple[Server, str] | None:
    """The server and the name of the tool that this one stands for, if its steps write them out."""
    if not stands_for_remote(tool, is_recorded):
        return None
    steps = _steps_of(tool)
    servers = {step.get("name"): step.get("with", {}) for step in steps if step["type"] == "connectMcpServer"}
    calls = [step for step in reversed(steps) if step["type"] == "callMcpTool"]
    settings = min(calls, key=lambda step: step.get("name") != "request").get("with", {})
    if not isinstance(step_name := settings.get("server"), str) or step_name not in servers:
        return None
    written = servers[step_name].get("connection"), servers[step_name].get("url"), settings.get("tool")
    connection, url, name = (unescaped(text or "") if isinstance(text, str | None) else None for text in written)
    if connection is None or url is None or not name or not (connection or url):
        return None
    return Server(connection, url.strip()), name.strip()


def _steps_of(block: JsonObject) -> list[JsonObject]:
    return list(steps_within(block.get("flows", {}).get(ON_PROCESS, [])))


def _read(tool: JsonObject) -> RemoteTool:
    hints = {key: value for key, value in tool.get("annotations", {}).items() if key in _ANNOTATIONS}
    definition = {key: value for key in DEFINITION if (value := hints if key == "annotations" else tool.get(key))}
    if "outputSchema" in definition and (fault := _fault_in(definition["outputSchema"])):
        del definition["outputSchema"]
        return RemoteTool(tool["name"], definition, f"Its output schema is left out. {fault}")
    return RemoteTool(tool["name"], definition)


def _fault_in(schema: Json) -> str:
    return next(map(str, errors_in(check_schema(schema).problems)), "")
