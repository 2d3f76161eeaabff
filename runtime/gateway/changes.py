"""What a listening client should be told when the release, its own scopes or the project's variables change."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
)

from runtime.access.caller import Caller
from runtime.gateway.admission import Admission
from runtime.operations.matching import Operations


@dataclass(frozen=True)
class View:
    """A server as one caller sees it at one moment."""

    operations: Operations
    caller: Caller
    variables: Mapping[str, str]

    @classmethod
    def of(cls, admission: Admission) -> "View":
        return cls(admission.server.operations, admission.environment.caller, admission.environment.variables)

    def is_same_as(self, other: "View") -> bool:
        same_scopes = self.caller.scopes == other.caller.scopes
        return self.operations is other.operations and same_scopes and self.variables == other.variables

    def lists_changed_since(self, before: "View") -> list[ServerEvent]:
        old, new = before.operations, self.operations
        lists = (
            (old.tools, new.tools, ToolsListChanged()),
            (old.resources, new.resources, ResourcesListChanged()),
            (old.prompts, new.prompts, PromptsListChanged()),
        )
        return [event for was, now, event in lists if was.listing_for(before.caller) != now.listing_for(self.caller)]

    def has_other_content_than(self, before: "View") -> bool:
        """Whether any resource may give other content. If none does, nobody's subscriptions need to be read."""
        return not self.is_same_as(before) and self._versions() != before._versions()

    def updated_since(self, before: "View", uris: Iterable[str]) -> list[ServerEvent]:
        """A resource that is gone counts as updated. One that scopes now hide does not."""
        events: list[ServerEvent] = []
        for uri in uris:
            was, now = before.operations.resources.visible(uri, before.caller), self.operations.resources.match(uri)
            if now and not self.caller.holds(now.scopes):
                continue
            if (was and was.version(before.variables)) != (now and now.version(self.variables)):
                events.append(ResourceUpdated(uri))
        return events

    def _versions(self) -> set[object]:
        visible = (each for each in self.operations.resources.operations if self.caller.holds(each.scopes))
        return {each.version(self.variables) for each in visible}
