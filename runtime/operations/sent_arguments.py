"""`run.sentArgs`: the arguments for another server, which must act on the values that the flow has checked."""

from typing import Any

from runtime.document.jsontext import Json, JsonObject, parse_json
from runtime.document.problems import Path, format_path, shorten
from runtime.document.schema_references import with_pointers
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.operations.argument_reads import arguments_read
from runtime.operations.unknown_arguments import KnownArguments, added_by_client
from runtime.steps.base import StepError

_NOTHING_READ = frozenset[str]()


class SentArguments:
    """Repairs stay. Defaults are left to the server, which may take a missing argument to mean "no change"."""

    def __init__(self, pipeline: PipelinePlan, tool: OperationPlan[Any]) -> None:
        self._pipeline, self._tool = pipeline, tool
        schema = with_pointers(tool.input_schema)
        self._known = KnownArguments([schema], schema)
        says_more = self._known.names or self._known.patterns or self._known.allows_for_others
        self._takes_none = "properties" in schema and not says_more
        self._reads: dict[Path | None, frozenset[str]] = {}

    def of(self, prepared: JsonObject, sent: JsonObject) -> JsonObject:
        """`prepared` is `args`. Raises StepError for an argument that the server might obey unchecked."""
        # Some clients add arguments of their own, also to a tool that takes none. Those are not for the server.
        extra = prepared.keys() if self._takes_none else added_by_client(prepared)
        own = {name: value for name, value in prepared.items() if name not in extra or self._known.knows(name)}
        passed: JsonObject = self._passed(own, sent, self._known, (), is_read=True)
        return passed

    def _passed(self, prepared: Json, sent: Json, known: KnownArguments, path: Path, is_read: bool) -> Json:
        if not isinstance(prepared, dict | list):
            return prepared
        if isinstance(sent, str):  # an object or a list that the model wrote as text
            sent = parse_json(sent.strip())
        if isinstance(prepared, list):
            pairs = enumerate(zip(prepared, sent, strict=True))
            return [self._passed(*pair, known.under(index), (*path, index), is_read) for index, pair in pairs]
        read, passed = self._read_at(path) if is_read else _NOTHING_READ, {}
        by_case = {name.casefold(): name for name in read}
        for name, value in prepared.items():
            if not known.knows(name):
                if not known.takes_any:
                    raise _refusal((*path, name), "is not an argument of this tool. Leave it out.")
                # Go and .NET read JSON without regard to case, so Amount would replace the amount that was checked.
                if name not in read and (twin := by_case.get(name.casefold())):
                    raise _refusal((*path, name), f"may be taken for {twin}. Correct the name, or leave it out.")
            # A null that counted as not sent may have been given its default.
            if name in sent and (sent[name] is not None or value is None):
                passed[name] = self._passed(value, sent[name], known.under(name), (*path, name), name in read)
            elif name in read and value is not None:
                passed[name] = value  # A step has relied on this default, and the server's own may be another.
        return passed

    def _read_at(self, path: Path) -> frozenset[str]:
        # A loop may give a list's item any name, so there is no telling which reads are of that item.
        place = None if any(isinstance(key, int) for key in path) else path
        if place not in self._reads:
            self._reads[place] = frozenset(arguments_read(self._pipeline, self._tool, place))
        return self._reads[place]


def _refusal(path: Path, fault: str) -> StepError:
    return StepError(
        "invalid_arguments",
        f"The arguments do not fit the tool's input schema.\n- {shorten(format_path(path))}: {fault}",
    )
