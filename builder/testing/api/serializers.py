from typing import Any

from rest_framework import serializers

QUALIFIED_NAME = "A tool's name, resource:<name> or prompt:<name>."


class VerdictSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField(help_text=QUALIFIED_NAME)
    name = serializers.CharField()
    passed = serializers.BooleanField()
    reasons = serializers.ListField(child=serializers.CharField(), help_text="Why it failed, in words.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="What it does not test, in words.")
    needsRecording = serializers.BooleanField(
        source="needs_recording", help_text="A step has no recording, or one that answered another request."
    )
    expected = serializers.DictField(allow_null=True, help_text="If it failed, and expects a result.")
    actual = serializers.DictField(allow_null=True, help_text="If it failed, and its call ran to the end.")
