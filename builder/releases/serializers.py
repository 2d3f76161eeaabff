from typing import Any, get_args

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from builder.differences.contracts.findings import Kind
from builder.differences.contracts.operations import BrokenOperation
from builder.releases.replicas import State
from builder.runs.usage import Usage, usage_of
from builder.testing.api.serializers import QUALIFIED_NAME, VerdictSerializer
from builder.web.api import ProblemSerializer, RefusalSerializer


class ReleaseSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    createdAt = serializers.DateTimeField(source="created_at")
    createdBy = serializers.CharField(source="created_by")
    restoredFrom = serializers.IntegerField(source="restored_from", allow_null=True)
    summary = serializers.CharField()


class ReplicaSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    release = serializers.IntegerField(allow_null=True, help_text="The one that it serves.")
    state = serializers.ChoiceField(get_args(State))
    startedAt = serializers.DateTimeField(source="started_at")
    seenAt = serializers.DateTimeField(source="seen_at")


class DeployOptionsSerializer(serializers.Serializer[Any]):
    strict = serializers.BooleanField(default=False, help_text="Refuse, with 409, if a change can break clients.")
    allowWeakerSafeguards = serializers.BooleanField(
        default=False, help_text="Go on even if an Ask, an Approval or an idempotency key is removed or weakened."
    )


class BreakingChangeSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField(source="usage.tool.name", help_text=f"As it was before the change. {QUALIFIED_NAME}")
    kind = serializers.ChoiceField(get_args(Kind), source="change.kind")
    path = serializers.CharField(source="change.path", help_text="Of the argument or output field, if it is about one.")
    message = serializers.CharField(source="change.message")
    newName = serializers.CharField(source="usage.tool.new_name", allow_null=True)
    calls = serializers.IntegerField(source="usage.calls", help_text=f"Of the tool, in the last {Usage.days} days.")
    callers = serializers.ListField(child=serializers.CharField(), help_text="The 20 busiest.")
    unfinishedRuns = serializers.IntegerField(source="usage.unfinished", help_text="They go on with their own release.")
    lastCalledAt = serializers.DateTimeField(source="usage.last_called_at", allow_null=True)


@extend_schema_field(BreakingChangeSerializer(many=True))
class BreakingChanges(serializers.Field[Any, Any, Any, Any]):
    """Of anything that has a pipeline's `slug` and its `broken` tools."""

    def get_attribute(self, instance: Any) -> tuple[str, list[BrokenOperation]]:
        return instance.slug, instance.broken

    def to_representation(self, value: tuple[str, list[BrokenOperation]]) -> Any:
        usages = [(usage, usage.callers[:20]) for usage in usage_of(*value)]
        rows = [
            {"usage": usage, "callers": callers, "change": each}
            for usage, callers in usages
            for each in usage.tool.breaks
        ]
        return BreakingChangeSerializer(rows, many=True).data


class BreakingRefusalSerializer(serializers.Serializer[Any]):
    detail = serializers.SerializerMethodField()
    breakingChanges = BreakingChanges(required=False)

    def get_detail(self, refusal: Exception) -> str:
        return f"{refusal} Nothing was deployed. Leave out strict to go on."


class DeployConflictSerializer(BreakingRefusalSerializer):
    weakenedSafeguards = serializers.ListField(child=serializers.CharField(), required=False)


class DeploymentSerializer(serializers.Serializer[Any]):
    release = serializers.IntegerField(source="release.number")
    created = serializers.BooleanField(help_text="False if the same document was already live.")
    warnings = ProblemSerializer(many=True)
    loosensAccess = serializers.ListField(source="loosenings", child=serializers.CharField())
    breakingChanges = BreakingChanges()
    testsPassed = serializers.IntegerField(
        source="tests_passed", help_text="0 where only access changed, and in a restore."
    )
    paused = serializers.BooleanField(help_text="True if the release is not served until the pipeline is resumed.")


class SettingChangeSerializer(serializers.Serializer[Any]):
    setting = serializers.CharField(source="label")
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField(allow_null=True)


class StepChangeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()
    how = serializers.ListField(child=serializers.CharField())
    place = serializers.CharField()
    formerName = serializers.CharField(source="former_name", allow_null=True)
    formerPlace = serializers.CharField(source="former_place", allow_null=True)
    settings = SettingChangeSerializer(many=True)


class PartChangeSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField()
    name = serializers.CharField()
    how = serializers.ListField(child=serializers.CharField())
    formerName = serializers.CharField(source="former_name", allow_null=True)
    settings = SettingChangeSerializer(many=True)
    steps = StepChangeSerializer(many=True)


class ComparisonSerializer(serializers.Serializer[Any]):
    summary = serializers.CharField()
    loosensAccess = serializers.ListField(source="loosenings", child=serializers.CharField())
    breakingChanges = BreakingChanges()
    changes = PartChangeSerializer(many=True)


class DeployRefusalSerializer(RefusalSerializer):
    failedTests = VerdictSerializer(many=True, required=False)
