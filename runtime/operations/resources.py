"""Resources and resource templates: how they are listed, matched and read.

A read's Result holds content blocks as a tool's does, so that history and saved tests treat the two alike.
"""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property

import mcp_types as types
from mcp.shared.uri_template import UriTemplate
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runtime.access.caller import Caller
from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.media_types import is_text, media_type_of
from runtime.document.model import Resource
from runtime.document.problems import shorten
from runtime.document.uri_templates import parse_uri, variables_in
from runtime.engine.operation import Operation
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.engine.results import Result
from runtime.operations.contents import embedded_file, fetched_text, is_error, is_file, require_room
from runtime.operations.kind import DefinedOperation, Kind
from runtime.steps.base import Reply, StepError

_NOT_FOUND_BEFORE_2026 = -32002
_CONTENTS_BYTES = limits.URI_CHARACTERS + 256  # of the URI and the media type beside a text


class ResourceOperation(DefinedOperation[Resource]):
    def __init__(self, pipeline: PipelinePlan, plan: OperationPlan[Resource]) -> None:
        super().__init__(pipeline, Resources.name, plan)
        self.template: UriTemplate = parse_uri(plan.definition.uri)

    def name_for(self, arguments: JsonObject) -> str:
        return self.template.expand({name: as_text(value) for name, value in arguments.items() if value is not None})

    def prepare_arguments(self, sent: JsonObject) -> tuple[JsonObject, list[str]]:
        for name in self.input_schema.get("required", ()):
            # No client's URI gives an empty one, but a test names the variables itself.
            if sent.get(name) == "":
                raise StepError("invalid_arguments", f"The variable {name} cannot be empty.")
            # public/../hr would pass a flow's check that the path starts with public/.
            if ".." in re.split(r"[/\\]", as_text(sent.get(name))):
                raise StepError(
                    "invalid_arguments", f"The variable {name} cannot lead to another folder with two dots."
                )
        return super().prepare_arguments(sent)

    def reply_for(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Reply | None:
        if is_error(reply, is_error_by_default):
            return reply
        if reply and reply.content:
            if any(block["type"] == "resource_link" for block in reply.content):
                raise StepError("output_invalid", "A resource's content is text, JSON or a file, and not a link.")
            return reply
        value = message if reply is None or reply.structured is None else reply.structured
        declared = self.plan.definition.mime_type
        if fetched := fetched_text(value):
            value = fetched | {"mimeType": media_type_of(declared) or fetched["mimeType"]}
        if is_file(value, expects_bytes=bool(declared) and not is_text(media_type_of(declared))):
            return Reply([embedded_file(value, declared)], is_error=False)
        return Reply(structured=value, is_error=False) if isinstance(value, list) else reply

    def version(self, variables: Mapping[str, str]) -> tuple[bytes, frozenset[tuple[str, str]]]:
        """Changes with anything of Toolrail's that decides the content, except secrets and connections."""
        digest, names = self._source
        read = variables.keys() if names is None else names & variables.keys()
        return digest, frozenset((name, variables[name]) for name in read)

    @cached_property
    def _source(self) -> tuple[bytes, set[str] | None]:
        """A digest of the steps that can run, in subflows too, and the variables that they read. None is any."""
        steps = list(self.pipeline.lookahead.steps_from(self.block.flows, skips_disabled=True))
        parts: list[Json] = [self.plan.definition.uri, self.plan.definition.mime_type]
        for step in steps:
            inner = {flow: [each.name for each in members if not each.disabled] for flow, members in step.flows.items()}
            options = step.condition, step.continue_on_error
            parts.append([step.flow, step.name, step.type.type, step.written, *options, inner])
        digest = hashlib.sha256(compact_json(parts).encode()).digest()
        reads = {read for step in steps for read in step.values_read if read[0] == "vars"}
        return digest, None if ("vars",) in reads else {str(read[1]) for read in reads}

    def describe_span(self) -> tuple[str, dict[str, str]]:
        # Without mcp.resource.uri, which holds the caller's arguments.
        return Resources.method, {"mcp.method.name": Resources.method, "toolrail.resource.name": self.name}


class Resources(Kind[types.Resource | types.ResourceTemplate]):
    name = "resource"
    method = "resources/read"
    params_type = types.ReadResourceRequestParams

    def __init__(self, plan: PipelinePlan) -> None:
        self.operations = operations = [ResourceOperation(plan, each) for each in plan.resources]
        super().__init__({each: listed(each.plan.definition) for each in operations})
        self._by_text = {each.template.template: each for each in operations}
        self._templates = [each for each in operations if each.template.variables]

    def match(self, name: str) -> ResourceOperation | None:
        if (fixed := self._by_text.get(name)) and not fixed.template.variables:
            return fixed
        return next((each for each in self._templates if variables_in(each.template, name) is not None), None)

    def visible(self, uri: str, caller: Caller) -> ResourceOperation | None:
        return found if (found := self.match(uri)) and caller.holds(found.scopes) else None

    def written_as(self, uri: str) -> ResourceOperation | None:
        """The resource with that URI or template, as it is listed."""
        return self._by_text.get(uri)

    def not_found(self, name: str, caller: Caller, revision: str) -> types.ErrorData:
        return _not_found(name, f"Resource not found: {shorten(name)}", revision)

    def arguments_in(self, params: JsonObject, operation: Operation) -> JsonObject:
        assert isinstance(operation, ResourceOperation)
        return variables_in(operation.template, params["uri"]) or {}

    def fit(self, result: Result, revision: str, room: int | None) -> Result:
        require_room(result, room, _CONTENTS_BYTES)
        return result

    def error(self, code: str, text: str, name: str, revision: str) -> types.ErrorData:
        return _not_found(name, text, revision) if code == "not_found" else super().error(code, text, name, revision)

    def encode(self, result: Result, revision: str, operation: Operation, name: str) -> JsonObject:
        assert isinstance(operation, ResourceOperation)
        is_json = result.structured is not None and len(result.content) == 1
        media_type = operation.plan.definition.mime_type or ("application/json" if is_json else "text/plain")
        contents = [{"uri": name} | _contents_of(block, media_type) for block in result.content]
        contents[0]["uri"] = name
        answer: JsonObject = {"contents": contents}
        if revision in MODERN_PROTOCOL_VERSIONS:
            # A flow may read the caller or the clock, so no cache may keep its content or show it to anyone else.
            answer |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return answer


def listed(resource: Resource) -> types.Resource | types.ResourceTemplate:
    shown: JsonObject = {
        "name": resource.name,
        "title": resource.title or None,
        "description": resource.description or None,
        "mime_type": resource.mime_type or None,
    }
    if UriTemplate.is_template(resource.uri):
        return types.ResourceTemplate(uri_template=resource.uri, **shown)
    return types.Resource(uri=resource.uri, **shown)


def _contents_of(block: JsonObject, text_type: str) -> JsonObject:
    if block["type"] == "resource":
        return dict(block["resource"])
    if block["type"] == "text":
        return {"mimeType": text_type, "text": block["text"]}
    return {"mimeType": block["mimeType"], "blob": block["data"]}


def _not_found(uri: str, message: str, revision: str) -> types.ErrorData:
    code = types.INVALID_PARAMS if revision in MODERN_PROTOCOL_VERSIONS else _NOT_FOUND_BEFORE_2026
    return types.ErrorData(code=code, message=message, data={"uri": shorten(uri, limits.URI_CHARACTERS)})
