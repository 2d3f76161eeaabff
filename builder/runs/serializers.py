from typing import Any

from rest_framework import serializers

from runtime.history.entry import STATUSES

_CUT = "The names of the values here that were shortened, or left out, to fit the limits."
_CAUSED = "The run that it caused, if it called one of this installation's pipelines."


class RunSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    pipeline = serializers.CharField(source="slug")
    release = serializers.IntegerField(help_text="0 for a test of the draft.")
    tool = serializers.CharField(help_text="A tool's name, resource:<name> or prompt:<name>.")
    status = serializers.ChoiceField(STATUSES)
    code = serializers.CharField(help_text="Why it failed or was refused.")
    startedAt = serializers.DateTimeField(source="started_at")
    durationMs = serializers.FloatField(source="duration_ms", allow_null=True, help_text="Until the reply.")
    gateway = serializers.CharField()
    address = serializers.CharField()
    client = serializers.CharField()
    protocol = serializers.CharField()
    caller = serializers.CharField()
    count = serializers.IntegerField(help_text="More than 1 where it stands for a flood of refused requests.")


class RunPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = RunSerializer(many=True)


class RunWaitSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="ask, approval or wait.")
    step = serializers.CharField()
    questionId = serializers.UUIDField(source="question_id", allow_null=True, help_text="An approval's id.")
    status = serializers.CharField(help_text="open, accepted, declined, expired or withdrawn.")
    since = serializers.DateTimeField()
    until = serializers.DateTimeField(allow_null=True, help_text="When it ended, or will at the latest.")
    approvers = serializers.ListField(child=serializers.CharField())
    by = serializers.CharField(help_text="Who decided.")
    comment = serializers.CharField()


# The rest only describe the API: a run's detail is stored in this shape.


class RunCallSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="model or tool.")
    name = serializers.CharField(help_text="The model, or `<connect step>.<tool>`.")
    status = serializers.CharField(help_text="running, completed, failed or cancelled.")
    startMs = serializers.FloatField()
    durationMs = serializers.FloatField()
    usage = serializers.JSONField(required=False, help_text="A model call's inputTokens and outputTokens.")
    runId = serializers.UUIDField(required=False, help_text=_CAUSED)
    input = serializers.JSONField(required=False)
    output = serializers.JSONField(required=False)
    error = serializers.JSONField(required=False)
    cut = serializers.ListField(child=serializers.CharField(), required=False, help_text=_CUT)


class RunStepSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()
    block = serializers.CharField()
    number = serializers.IntegerField()
    flow = serializers.CharField()
    turn = serializers.IntegerField(allow_null=True, help_text="The item, pass or attempt, from 0.")
    parent = serializers.IntegerField(allow_null=True, help_text="Its container's place in `steps`.")  # type: ignore[assignment]
    status = serializers.CharField(help_text="running, waiting, completed, failed, skipped or cancelled.")
    pinned = serializers.BooleanField(required=False, help_text="In a test: it gave its pinned output.")
    calls = RunCallSerializer(many=True, required=False, help_text="An agent's calls to its model and its tools.")
    runId = serializers.UUIDField(required=False, help_text=_CAUSED)
    startMs = serializers.FloatField()
    durationMs = serializers.FloatField()
    taskWaitsMs = serializers.JSONField(required=False, help_text="The start and end of each wait for a remote task.")
    input = serializers.JSONField(required=False)
    settings = serializers.JSONField(required=False)
    output = serializers.JSONField(required=False)
    error = serializers.JSONField(required=False)
    cut = serializers.ListField(child=serializers.CharField(), required=False, help_text=_CUT)


class RunLogSerializer(serializers.Serializer[Any]):
    atMs = serializers.FloatField()
    level = serializers.CharField()
    step = serializers.CharField(allow_null=True)
    text = serializers.CharField()


class RunDetailSerializer(RunSerializer):
    payloads = serializers.BooleanField(help_text="False if only names, status and timing were kept.")
    stepValuesWithheld = serializers.BooleanField(required=False, help_text="Until it ends: one may be a credential.")
    askedFor = serializers.CharField(required=False, help_text="The alias that was called, or the URI that was read.")
    method = serializers.CharField(required=False, help_text="Of a request that ran no flow.")
    httpStatus = serializers.IntegerField(required=False, help_text="Of a request that ran no flow.")
    credentials = serializers.JSONField(required=False)
    arguments = serializers.JSONField(required=False)
    reply = serializers.JSONField(required=False)
    error = serializers.JSONField(required=False)
    cut = serializers.ListField(child=serializers.CharField(), required=False, help_text=_CUT)
    steps = RunStepSerializer(many=True)
    waits = RunWaitSerializer(many=True, required=False, help_text="The first 50, with the open ones first.")
    problem = serializers.CharField(required=False, help_text="Why a waiting run cannot go on.")
    stepsDropped = serializers.IntegerField(required=False)
    logs = RunLogSerializer(many=True)
    logsDropped = serializers.IntegerField(required=False)
    notes = serializers.ListField(child=serializers.CharField())
