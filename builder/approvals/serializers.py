from typing import Any

from rest_framework import serializers

from builder.approvals import inbox
from builder.web.api import KnownKeysSerializer


class ApprovalFiltersSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(["open", "closed", "all", *inbox.STATUSES[1:]], default="open")
    pipeline = serializers.SlugField(required=False)
    project = serializers.CharField(required=False, help_text="Left out, every project.")


class DecisionSerializer(KnownKeysSerializer):
    comment = serializers.CharField(default="", allow_blank=True, max_length=inbox.LONGEST_COMMENT)


class ApprovalSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="row.pk")
    status = serializers.ChoiceField(inbox.STATUSES)
    payloads = serializers.BooleanField(
        source="shows_payloads",
        help_text="False if Record payloads is off and you cannot decide it now. "
        "Its title, details, arguments and comment are then empty.",
    )
    title = serializers.CharField(source="opened.question.text")
    details = serializers.JSONField(source="opened.question.details")
    approvers = serializers.ListField(child=serializers.CharField(), source="opened.question.approvers")
    project = serializers.CharField(source="row.run.pipeline.project.name")
    pipeline = serializers.CharField(source="row.run.pipeline.slug")
    tool = serializers.CharField()
    runId = serializers.UUIDField(source="row.run_id")
    caller = serializers.DictField(
        child=serializers.CharField(),
        source="asked_by",
        help_text="Those of `person`, `name`, `subject`, `email`, `issuer`, `key` and `onBehalfOf` that it has.",
    )
    client = serializers.CharField(help_text="What the client calls itself.")
    arguments = serializers.JSONField(source="opened.arguments")
    steps = serializers.ListField(child=serializers.DictField(), source="opened.steps")
    askedAt = serializers.DateTimeField(source="row.asked_at")
    expiresAt = serializers.DateTimeField(source="row.expires_at")
    mayDecide = serializers.BooleanField(source="may_decide")
    paused = serializers.BooleanField(source="is_paused", help_text="The call goes on once its pipeline is resumed.")
    by = serializers.CharField(source="row.decided_by", help_text="Empty unless it was approved or rejected.")
    at = serializers.DateTimeField(source="row.closed_at", allow_null=True)
    comment = serializers.CharField(source="answer.comment", default="")
