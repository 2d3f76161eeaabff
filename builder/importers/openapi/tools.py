"""One operation as one tool."""

from dataclasses import dataclass

from builder.importers.openapi.bodies import add_body
from builder.importers.openapi.description import Description, is_on, object_at, prose_at
from builder.importers.openapi.flattening import Flattener
from builder.importers.openapi.operations import Operation, spelled_out
from builder.importers.openapi.outcomes import Credential, Unusable
from builder.importers.openapi.parameters import add_parameter, add_path
from builder.importers.openapi.replies import reply_of
from builder.importers.openapi.request import Request
from builder.importers.openapi.schemas import InputSchemas, OutputSchemas
from builder.importers.openapi.security import Security
from runtime.document.jsontext import JsonObject

_MOST_PARAMETERS = 1000
_MOST_NOTES = 5
_READS = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}
# A POST may add or destroy, and clients assume the worse of a tool that does not say.
_HINTS = {
    "POST": {"readOnlyHint": False, "idempotentHint": False},
    "PATCH": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False},
    "PUT": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": True},
    "DELETE": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": True},
}


@dataclass(frozen=True)
class Room:
    """About how many bytes a tool's schemas may take. Their top level is written whatever it takes."""

    input: int
    output: int


@dataclass(frozen=True)
class Made:
    tool: JsonObject
    credentials: list[Credential]
    notes: list[str]


class ToolMaker:
    def __init__(self, description: Description, security: Security) -> None:
        self._description = description
        self._security = security
        self._flattener = Flattener(description)

    def make(self, operation: Operation, base_url: str, room: Room) -> Made:
        try:
            return self._make(operation, base_url, room)
        except RecursionError:
            raise Unusable("One of its values is nested too deep.") from None

    def _make(self, operation: Operation, base_url: str, room: Room) -> Made:
        written = spelled_out(self._description, operation)
        parameters = written["parameters"]
        if len(parameters) > _MOST_PARAMETERS:
            raise Unusable(f"It has more than {_MOST_PARAMETERS:,} parameters, which is the limit.")
        inputs, outputs = InputSchemas(self._flattener, room.input), OutputSchemas(self._flattener, room.output)
        request = Request(inputs)
        credentials = self._security.apply(request, written)
        request.reserve([parameter["name"] for parameter in parameters])
        url = base_url + add_path(request, operation.path, parameters)
        for parameter in parameters:
            add_parameter(request, parameter)
        add_body(request, object_at(written, "requestBody"))
        input_schema = request.input_schema()
        reply = reply_of(self._description, operation.method, written, outputs)
        if reply.accept and not request.has_header("accept"):
            request.headers["Accept"] = reply.accept

        notes = list(dict.fromkeys(request.notes + inputs.faults + outputs.faults))[:_MOST_NOTES]
        if inputs.was_cut and room.input:
            notes.append("The input schema expands too far to write out whole, so its deepest parts are not checked.")
        if object_at(written, "callbacks"):
            notes.append("Its callbacks are not imported.")
        settings = {"method": operation.method, "url": url} | request.settings()
        step = {"type": "http", "name": "request", **({"note": "\n".join(notes)} if notes else {}), "with": settings}
        title = summary_of(operation)
        tool = {
            "name": operation.name,
            **({"title": title} if 0 < len(title) <= 80 else {}),
            "description": _description_of(operation),
            "inputSchema": input_schema,
            **({"outputSchema": reply.schema} if reply.schema else {}),
            "annotations": _HINTS.get(operation.method, _READS) | {"openWorldHint": True},
            "flows": {"onProcess": [step, reply.step], "onException": []},
        }
        return Made(tool, credentials, notes)


def summary_of(operation: Operation) -> str:
    return " ".join(prose_at(operation.written, "summary", 300).split())


def _description_of(operation: Operation) -> str:
    summary, text = summary_of(operation), prose_at(operation.written, "description", 2000)
    own = text if text.startswith(summary.rstrip(".")) else f"{summary}\n\n{text}".strip()
    shared = prose_at(operation.item, "description", 2000) or prose_at(operation.item, "summary", 300)
    return ("Deprecated. " if is_on(operation.written, "deprecated") else "") + (own or shared or operation.key)
