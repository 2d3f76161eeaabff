from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from builder.pipelines.dependents import steps_depending_on
from builder.pipelines.status import Status
from builder.runs.pipeline_list import Listed
from builder.web.api import ProblemSerializer
from runtime.document.problems import Problem


class PipelineSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(source="pipeline.slug")
    name = serializers.CharField()
    release = serializers.IntegerField(source="pipeline.live.number", allow_null=True)
    undeployedChanges = serializers.BooleanField(source="undeployed_changes")
    paused = serializers.SerializerMethodField()
    urls = serializers.DictField(child=serializers.CharField())

    def get_paused(self, status: Listed | Status) -> bool:
        return status.pipeline.paused_at is not None


class PausingSerializer(PipelineSerializer):
    unfinishedRuns = serializers.IntegerField(source="unfinished_runs", help_text="They go no further while paused.")


class DeletionSerializer(serializers.Serializer[Any]):
    cancelRuns = serializers.BooleanField(
        default=False, help_text="Cancel the runs that wait. Without it, they cause a 409."
    )


class CopySerializer(PipelineSerializer):
    warnings = serializers.SerializerMethodField(help_text="One for each step that still calls the original.")

    @extend_schema_field(ProblemSerializer(many=True))
    def get_warnings(self, status: Status) -> Any:
        original = self.context["original"]
        message = f"This still names {original}, not the copy."
        problems = [Problem(step.path, message, "warning") for step in steps_depending_on(original, status.pipeline)]
        return ProblemSerializer(problems, many=True).data


class RecentTrafficSerializer(serializers.Serializer[Any]):
    calls = serializers.IntegerField(help_text="With the errors and the refused.")
    errors = serializers.IntegerField()  # type: ignore[assignment]
    refused = serializers.IntegerField()
    medianMs = serializers.FloatField(source="median_ms", allow_null=True)
    p95Ms = serializers.FloatField(source="p95_ms", allow_null=True)


class ListedPipelineSerializer(PipelineSerializer):
    traffic = RecentTrafficSerializer(help_text="In the last 24 hours.")


class UndoSerializer(serializers.Serializer[Any]):
    ofAnyone = serializers.BooleanField(default=False, help_text="Go ahead even if it was someone else's doing.")


class DuplicateSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(required=False, help_text="Of the copy. Left out, a free one is chosen.")


class FindingSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField()
    path = serializers.CharField(help_text="Within the tool.")
    clients = serializers.ListField(child=serializers.CharField())
    message = serializers.CharField()
    mendable = serializers.BooleanField(help_text="Whether portableSchemas avoids it.")
