"""A pipeline's status: where it is served, and how its draft differs from the live release."""

import re
from dataclasses import dataclass
from functools import cached_property

from builder.differences.parts import PartChange, difference
from builder.differences.summary import summary_of
from builder.host.environment import environment
from builder.ids.documents import DocumentWithIds
from builder.pipelines import parsed
from runtime.document.jsontext import JsonObject, load_json
from runtime.document.model import Trigger
from runtime.document.saved_tests import has_tests
from runtime.store.durable import control
from runtime.store.models import Pipeline

RESTORE_ACTOR = "Toolrail, after a restore from backup"  # who has paused a pipeline then

_STORE_STEP = re.compile(r'"type": ?"store"')


@dataclass(frozen=True)
class Status:
    pipeline: Pipeline

    @cached_property
    def document(self) -> JsonObject:
        return self.pipeline.document

    @cached_property
    def live_document(self) -> JsonObject | None:
        return self.pipeline.live.document if self.pipeline.live else None

    @cached_property
    def live_trigger(self) -> Trigger | None:
        return Trigger.model_validate(self.live_document["trigger"]) if self.live_document else None

    @property
    def name(self) -> str:
        if (trigger := self.document.get("trigger")) is None:
            return str(getattr(self.pipeline, "typed_name", self.pipeline.slug))
        return str(trigger.get("serverName") or self.pipeline.slug)

    @property
    def urls(self) -> dict[str, str]:
        """By gateway, for the live release."""
        if (trigger := self.live_trigger) is None:
            return {}
        gateways = (
            ("external", environment().external, trigger.external_api),
            ("internal", environment().internal, trigger.internal_api),
        )
        return {name: f"{listener.url}/mcp/{self.pipeline.slug}" for name, listener, served in gateways if served}

    @property
    def is_paused_by_restore(self) -> bool:
        return self.pipeline.paused_by == RESTORE_ACTOR

    @cached_property
    def unfinished_runs(self) -> int:
        """The durable ones, which outlast a deploy or a pause."""
        return control.unfinished(self.pipeline).count()

    @cached_property
    def holds_values(self) -> bool:
        return self.pipeline.value_spaces.filter(count__gt=0).exists()

    @property
    def has_store(self) -> bool:
        """Searches the text, because every page of the pipeline asks and a document can be megabytes."""
        texts = (self.pipeline.draft, self.pipeline.live.text if self.pipeline.live else "")
        return any(map(_STORE_STEP.search, texts)) or self.holds_values

    @property
    def has_remote_tools(self) -> bool:
        """Whether the draft has tools from an MCP server. Like `has_store`, it searches the text."""
        draft = self.pipeline.draft
        return '"callMcpTool"' in draft and ('"passOn"' in draft or "run.sentArgs" in draft)

    @cached_property
    def changes(self) -> list[PartChange]:
        """The trigger, each tool and each other block that differs from the live release."""
        return difference(*self._live_and_draft()) if self.pipeline.has_undeployed_changes else []

    def _live_and_draft(self) -> tuple[DocumentWithIds, DocumentWithIds]:
        live, draft_ids = self.pipeline.live, load_json(self.pipeline.draft_ids)
        live_ids = load_json(live.ids) if live else {}
        return DocumentWithIds(self.live_document or {}, live_ids), DocumentWithIds(self.document, draft_ids)

    @property
    def undeployed_changes(self) -> int:
        return len(self.changes)

    @property
    def summary(self) -> str:
        return summary_of(self.changes)


class SharedStatus(Status):
    """Reads its documents through the cache in `parsed`, which a list of many pipelines would only churn."""

    @cached_property
    def document(self) -> JsonObject:
        return parsed.draft_of(self.pipeline).document

    @property
    def has_tests(self) -> bool:
        return has_tests(self.document)

    @cached_property
    def live_document(self) -> JsonObject | None:
        return parsed.release_of(self.pipeline.live).document or None

    def _live_and_draft(self) -> tuple[DocumentWithIds, DocumentWithIds]:
        return parsed.release_of(self.pipeline.live), parsed.draft_of(self.pipeline)
