"""One operation as one tool."""

from dataclasses import dataclass

from builder.importers.openapi import media
from builder.importers.openapi.bodies import add_body
from builder.importers.openapi.description import Description, is_on, object_at, prose_at
from builder.importers.openapi.flattening import Flattener
from builder.importers.openapi.operations import Operation, spelled_out
from builder.importers.openapi.outcomes import Credential, Unusable
from builder.importers.openapi.parameters import add_parameter, add_path
from builder.importers.openapi.references import BrokenReferences
from builder.importers.openapi.replies import reply_of, successes
from builder.importers.openapi.request import Request
from builder.importers.openapi.schemas import InputSchemas, OutputSchemas
from builder.importers.openapi.security import Security
from runtime.document.jsontext import JsonObject

_MOST_PARAMETERS = 1000
_MOST_NOTES = 5
_CUT = "The input schema expands too far to write out whole, so its deepest parts are not checked."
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
class Survey:
    credentials: list[Credential]
    notes: list[str]


@dataclass(frozen=True)
class Made:
    tool: JsonObject
    notes: list[str]


class ToolMaker:
    def __init__(self, description: Description, security: Security) -> None:
        self._description = description
        self._security = security
        self._flattener = Flattener(description)
        self._broken = BrokenReferences(description)

    def survey(self, operation: Operation) -> Survey:
        """Raises Unusable if `make` would. It leaves out JSON bodies and replies, which are most of the work."""
        written = spelled_out(self._description, operation)
        request, _, credentials = self._begin(operation, written, room=0)
        body = object_at(written, "requestBody")
        if not media.is_json(media.preferred(body)[0]):
            add_body(request, body)
        causes = self._broken.reached_from([written["parameters"], body, successes(written)])[:_MOST_NOTES]
        notes = request.notes + [f"{cause} Any value is allowed in its place." for cause in causes]
        if object_at(written, "callbacks"):
            notes.append("Its callbacks are not imported.")
        return Survey(credentials, notes)

    def _begin(self, operation: Operation, written: JsonObject, room: int) -> tuple[Request, str, list[Credential]]:
        """Also gives the path, as a template."""
        parameters = written["parameters"]
        if len(parameters) > _MOST_PARAMETERS:
            raise Unusable(f"It has more than {_MOST_PARAMETERS:,} parameters, which is the limit.")
        request = Request(InputSchemas(self._flattener, room))
        credentials = self._security.apply(request, written)
        request.reserve([parameter["name"] for parameter in parameters])
        path = add_path(request, operation.path, parameters)
        for parameter in parameters:
            add_parameter(request, parameter)
        return request, path, credentials

    def make(self, operation: Operation, survey: Survey, base_url: str, room: Room) -> Made:
        written = spelled_out(self._description, operation)
        request, path, _ = self._begin(operation, written, room.input)
        add_body(request, object_at(written, "requestBody"))
        input_schema = request.input_schema()
        reply = reply_of(self._description, operation.method, written, OutputSchemas(self._flattener, room.output))
        if reply.accept and not request.has_header("accept"):
            request.headers["Accept"] = reply.accept

        notes = survey.notes + [_CUT] * request.schemas.was_cut
        settings = {"method": operation.method, "url": base_url + path} | request.settings()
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
        return Made(tool, notes)


def summary_of(operation: Operation) -> str:
    return " ".join(prose_at(operation.written, "summary", 300).split())


def _description_of(operation: Operation) -> str:
    summary, text = summary_of(operation), prose_at(operation.written, "description", 2000)
    own = text if text.startswith(summary.rstrip(".")) else f"{summary}\n\n{text}".strip()
    shared = prose_at(operation.item, "description", 2000) or prose_at(operation.item, "summary", 300)
    return ("Deprecated. " if is_on(operation.written, "deprecated") else "") + (own or shared or operation.key)
