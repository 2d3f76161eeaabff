from typing import Any

from rest_framework import serializers

from builder.pipelines.status import Status
from runtime.document.problems import Problem, format_path
from runtime.store.models import Pipeline


class ProblemSerializer(serializers.Serializer[Any]):
    path = serializers.SerializerMethodField()
    message = serializers.CharField()
    severity = serializers.ChoiceField(["error", "warning"])

    def get_path(self, problem: Problem) -> str:
        return format_path(problem.path)


class RefusalSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()
    problems = ProblemSerializer(many=True, required=False)


class PipelineSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField()
    name = serializers.SerializerMethodField()
    release = serializers.IntegerField(source="live.number", allow_null=True)
    undeployedChanges = serializers.BooleanField(source="has_undeployed_changes")
    urls = serializers.SerializerMethodField()

    def get_name(self, pipeline: Pipeline) -> str:
        return Status(pipeline).name

    def get_urls(self, pipeline: Pipeline) -> dict[str, str]:
        return Status(pipeline).urls


class ReleaseSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    createdAt = serializers.DateTimeField(source="created_at")
    createdBy = serializers.CharField(source="created_by")
    restoredFrom = serializers.IntegerField(source="restored_from", allow_null=True)


class DeploymentSerializer(serializers.Serializer[Any]):
    release = serializers.IntegerField(source="release.number")
    created = serializers.BooleanField(help_text="False if the same document was already live.")
    warnings = ProblemSerializer(many=True)
