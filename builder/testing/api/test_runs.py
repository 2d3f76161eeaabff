from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from builder.edits import EditRefused
from builder.pipelines import pins
from builder.testing.answers import PreparedAnswers
from builder.testing.api.serializers import QUALIFIED_NAME
from builder.testing.draft_call import Reaction
from builder.testing.excerpts import block_called, testable_blocks
from builder.testing.listing import listing_for
from builder.testing.records import waiting_trial
from builder.testing.running import NOT_WAITING, TrialRequest, continue_trial, run_trial, usual_scopes
from builder.web.access import user_of
from builder.web.api import RefusalSerializer
from builder.web.pipeline_view import PipelineView
from runtime.access.caller import scopes_in
from runtime.document.jsontext import BadJson, JsonObject, parse_json
from runtime.document.kinds import split_name
from runtime.document.problems import shorten
from runtime.document.saved_tests import RecordedAnswer
from runtime.document.shape import part_problems

_MOST_UNKNOWN_KEYS = 10


class CallerSerializer(serializers.Serializer[Any]):
    claims = serializers.DictField(default=dict)
    scopes = serializers.ListField(child=serializers.CharField(), default=list)
    consumer = serializers.CharField(default="", help_text="The name of the caller's key.")


@extend_schema_field(OpenApiTypes.OBJECT)
class AnswerField(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> RecordedAnswer:
        if problems := part_problems(RecordedAnswer, data):
            raise serializers.ValidationError([str(problem) for problem in problems])
        return RecordedAnswer.model_validate(data)


class TrialSerializer(CallerSerializer):
    tool = serializers.CharField(default="", help_text=f"{QUALIFIED_NAME} Any other runs the default route.")
    arguments = serializers.DictField(default=dict)
    scopes = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Default: the tool's, or none on an open server."
    )
    answers = serializers.DictField(
        child=AnswerField(),
        default=dict,
        help_text="By an Ask's or Approval's name, each like a saved test's `answer`.",
    )
    skipWaits = serializers.BooleanField(default=False, help_text="Skips the long Waits of a tool that can wait.")  # noqa: N815
    run = serializers.CharField(
        required=False, help_text="The `id` of a test of this tool that waits, to go on with it."
    )


class PinSerializer(serializers.Serializer[Any]):
    block = serializers.CharField(read_only=True, help_text="<kind>:<name>, such as tool:search, or default or main.")
    step = serializers.CharField(read_only=True)
    output = serializers.JSONField(allow_null=True)


def read_body(kind: type[serializers.Serializer[Any]], request: Request) -> JsonObject:
    """By the gateway's own JSON rules, so that a test takes what a call would."""
    try:
        sent = kind(data=parse_json(request.body or b"{}"))
    except BadJson as error:
        raise serializers.ValidationError({"detail": str(error)}) from None
    sent.is_valid(raise_exception=True)
    if unknown := [key for key in sent.initial_data if key not in sent.fields]:
        refusal = f"There is no such key. The keys are {', '.join(sent.fields)}."
        raise serializers.ValidationError({shorten(key): [refusal] for key in unknown[:_MOST_UNKNOWN_KEYS]})
    return dict(sent.validated_data)


class Trial(PipelineView):
    @extend_schema(
        operation_id="test_draft", request=TrialSerializer, responses={200: OpenApiTypes.OBJECT, 422: RefusalSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Runs an operation of the draft, with its pins. Answers a run's `status`, `reply`, `steps` and `logs`.

        One whose `status` is `waiting` has `questions` and `missing` in place of a reply.
        """
        pipeline, sent = self.pipeline, read_body(TrialSerializer, request)
        (kind, name), block = split_name(sent["tool"]), block_called(pipeline.document, sent["tool"])
        if block is None and kind != "tool":
            raise NotFound(f"The draft has no {kind} named {shorten(name)}.")
        block = block or testable_blocks(pipeline.document)[-1]
        prepared, user = PreparedAnswers(sent["answers"], sent["skipWaits"]), user_of(request)
        if "run" in sent:
            waiting = waiting_trial(pipeline, user, block.key)
            if waiting is None or waiting.progress.run_id != sent["run"]:
                raise EditRefused(NOT_WAITING)
            return Response(continue_trial(pipeline, user, block.key, waiting, Reaction(prepared=prepared)))
        scopes = frozenset(sent.get("scopes", usual_scopes(pipeline.document, block))) | scopes_in(sent["claims"])
        trial = TrialRequest(block.key, sent["arguments"], name, sent["claims"], scopes, sent["consumer"])
        return Response(run_trial(pipeline, user, trial, prepared))


class TrialListing(PipelineView):
    @extend_schema(operation_id="list_draft_tools", request=CallerSerializer, responses={200: OpenApiTypes.OBJECT})
    def post(self, request: Request, slug: str) -> Response:
        """The tools, and any resources and prompts, that this caller would be offered, were the draft live."""
        draft, sent = self.pipeline.document, read_body(CallerSerializer, request)
        scopes = frozenset(sent["scopes"]) | scopes_in(sent["claims"])
        trial = TrialRequest("", claims=sent["claims"], scopes=scopes, consumer=sent["consumer"])
        return Response(listing_for(draft, trial.caller(self.pipeline.project, draft)))


@extend_schema_view(get=extend_schema(operation_id="list_pins"))
class PinList(PipelineView, ListAPIView[Any]):
    serializer_class = PinSerializer

    def get_queryset(self) -> Any:
        pinned = pins.pins_of(self.pipeline)
        return [{"block": block, "step": step, "output": output} for (block, step), output in pinned.items()]


class StepPin(PipelineView):
    @extend_schema(operation_id="pin_step", request=PinSerializer, responses={204: None})
    def put(self, request: Request, slug: str, block: str, step: str) -> Response:
        """In test runs, the step then gives this output and does nothing else."""
        pins.pin(self.pipeline, block, step, read_body(PinSerializer, request)["output"])
        return Response(status=204)

    @extend_schema(operation_id="unpin_step", responses={204: None})
    def delete(self, request: Request, slug: str, block: str, step: str) -> Response:
        pins.unpin(self.pipeline, block, step)
        return Response(status=204)
