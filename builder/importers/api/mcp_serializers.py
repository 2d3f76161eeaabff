from typing import Any

from rest_framework import serializers

from builder.importers.mcp.comparing import STATES, Comparison, Entry
from builder.importers.mcp.wording import change_of
from builder.web.api import KnownKeysSerializer


class McpServerSerializer(KnownKeysSerializer):
    url = serializers.CharField(default="", allow_blank=True, help_text="With a connection, it may be left out.")
    connection = serializers.CharField(default="", allow_blank=True, help_text="The name of an HTTP connection.")


class McpImportSerializer(McpServerSerializer):
    tools = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        allow_empty=False,
        help_text="Ids or names, to add, update or, if gone, delete. Left out for a new pipeline, all.",
    )
    apiKey = serializers.BooleanField(
        default=None, allow_null=True, help_text="Turns API Key on, or Sign-in for each person's own account."
    )
    outputSchemas = serializers.BooleanField(default=True, help_text="False leaves them out of the tools it adds.")
    conflicts = serializers.ChoiceField(
        ["keep", "replace"], required=False, help_text="Left out, your edits are kept and reported again next time."
    )
    dryRun = serializers.BooleanField(default=False, help_text="Only checks for changes.")


class McpChangeSerializer(serializers.Serializer[Any]):
    place = serializers.CharField()
    before = serializers.CharField(allow_null=True, help_text="In a conflict, what the draft has.")
    after = serializers.CharField(allow_null=True)


class McpToolSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(help_text="It changes whenever the server changes the tool.")
    name = serializers.CharField()
    remoteName = serializers.CharField()
    state = serializers.ChoiceField(STATES)
    definition = serializers.JSONField(allow_null=True)
    changes = McpChangeSerializer(many=True)
    conflicts = McpChangeSerializer(many=True)
    isHeld = serializers.BooleanField(help_text="Unless the conflicts are replaced, none of the changes is made.")
    notes = serializers.ListField(child=serializers.CharField())


class McpToolListSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    tools = McpToolSerializer(many=True)
    skipped = serializers.ListField(child=serializers.CharField())


class McpImportedSerializer(McpToolListSerializer):
    added = serializers.ListField(child=serializers.CharField())
    updated = serializers.ListField(child=serializers.CharField())
    deleted = serializers.ListField(child=serializers.CharField())


def listing_of(comparison: Comparison) -> dict[str, object]:
    return {"title": comparison.title, "tools": list(map(_tool, comparison.entries)), "skipped": comparison.skipped}


def _tool(entry: Entry) -> dict[str, object]:
    return {
        "id": entry.id,
        "name": entry.name,
        "remoteName": entry.remote_name,
        "state": entry.state,
        "definition": entry.remote and entry.remote.definition,
        "changes": list(map(change_of, entry.changes)),
        "conflicts": list(map(change_of, entry.conflicts)),
        "isHeld": entry.is_held,
        "notes": entry.notes,
    }
