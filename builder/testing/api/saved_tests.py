from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from builder.edits import EditRefused, saved_tests
from builder.pipelines import drafts
from builder.testing import saved
from builder.testing.api.serializers import QUALIFIED_NAME, VerdictSerializer
from builder.testing.api.test_runs import read_body
from builder.testing.recording_again import ANY_WRITES, WouldWrite, record_again
from builder.web.access import user_of
from builder.web.api import IF_MATCH, RefusalSerializer, etag_sent
from builder.web.pipeline_view import PipelineView
from runtime.document import limits
from runtime.document.jsontext import BadJson, JsonObject, parse_json
from runtime.saved_tests.verdicts import failures_in, verify
from runtime.store.models import Pipeline

_REFUSALS = {409: RefusalSerializer, 412: RefusalSerializer, 422: RefusalSerializer}


class SavedTestSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField(help_text=QUALIFIED_NAME)
    test = serializers.DictField(help_text="As the document has it.")


class FromRunSerializer(serializers.Serializer[Any]):
    run = serializers.UUIDField(help_text="The id of a run in history, or of your last test of the draft.")
    name = serializers.CharField(default="", help_text="Default: one made from the arguments.")


class RecordAgainSerializer(serializers.Serializer[Any]):
    allowWrites = serializers.BooleanField(default=False, help_text="Needed if a step of the tool may write.")  # noqa: N815


class VerifySerializer(serializers.Serializer[Any]):
    tool = serializers.CharField(default=None, help_text=f"Only its tests. {QUALIFIED_NAME}")
    name = serializers.CharField(default=None, help_text="Only the tests of this name.")


class VerdictsSerializer(serializers.Serializer[Any]):
    passed = serializers.BooleanField()
    results = VerdictSerializer(many=True)


def _made(request: Request, pipeline: Pipeline, change: saved.Change, status: int = 200) -> Response:
    pipeline = drafts.edit(pipeline, etag_sent(request), change.operation, str(request.user), change.label)
    return Response({"tool": change.tool, "test": change.test}, status, headers={"ETag": f'"{pipeline.etag}"'})


def _draft_with(pipeline: Pipeline, tool: str, name: str | None = None) -> JsonObject:
    draft = pipeline.document
    try:
        saved_tests.tests_of(draft, tool) if name is None else saved_tests.require_test(draft, tool, name)
    except EditRefused as missing:
        raise NotFound(str(missing)) from None
    return draft


@extend_schema_view(get=extend_schema(operation_id="list_saved_tests"))
class SavedTestList(PipelineView, ListAPIView[Any]):
    """The saved tests of the draft's tools, resources and prompts."""

    serializer_class = SavedTestSerializer

    def get_queryset(self) -> Any:
        return [{"tool": tool, "test": test} for tool, test in saved.all_tests(self.pipeline.document)]

    @extend_schema(
        operation_id="save_run_as_test",
        request=FromRunSerializer,
        parameters=[IF_MATCH],
        responses={201: SavedTestSerializer, **_REFUSALS},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Adds a test that repeats a run to the draft, once it has passed."""
        pipeline, sent = self.pipeline, read_body(FromRunSerializer, request)
        return _made(request, self.pipeline, saved.from_run(pipeline, user_of(request), sent["run"], sent["name"]), 201)


class OneSavedTest(PipelineView):
    @extend_schema(
        operation_id="put_saved_test",
        request=OpenApiTypes.OBJECT,
        parameters=[IF_MATCH],
        responses={200: SavedTestSerializer, 201: SavedTestSerializer, **_REFUSALS},
    )
    def put(self, request: Request, slug: str, tool: str, name: str) -> Response:
        """Adds or replaces a test in the draft. Another `name` in the body renames it."""
        tests = saved_tests.tests_of(_draft_with(self.pipeline, tool), tool)
        try:
            sent = parse_json(request.body, limits.DOCUMENT_DEPTH)
        except BadJson as error:
            raise serializers.ValidationError({"detail": str(error)}) from None
        test = {"name": name} | sent if isinstance(sent, dict) else sent
        if any(each["name"] == name for each in tests):
            return _made(request, self.pipeline, saved.replacement(self.project, tool, name, test))
        return _made(request, self.pipeline, saved.addition(self.project, tool, test), 201)

    @extend_schema(
        operation_id="delete_saved_test", parameters=[IF_MATCH], responses={204: None, 412: RefusalSerializer}
    )
    def delete(self, request: Request, slug: str, tool: str, name: str) -> Response:
        """Deletes a test from the draft."""
        _draft_with(self.pipeline, tool, name)
        etag, author, label = etag_sent(request), str(request.user), f"deleting a test of {tool}"
        drafts.edit(self.pipeline, etag, lambda draft: saved_tests.remove_test(draft, tool, name), author, label)
        return Response(status=204)


class NewResult(PipelineView):
    @extend_schema(
        operation_id="accept_new_result",
        request=None,
        parameters=[IF_MATCH],
        responses={200: SavedTestSerializer, **_REFUSALS},
    )
    def post(self, request: Request, slug: str, tool: str, name: str) -> Response:
        """Makes the test expect the result that the draft now gives. Its assertions stay."""
        return _made(
            request, self.pipeline, saved.acceptance(self.project, _draft_with(self.pipeline, tool, name), tool, name)
        )


class NewRecordings(PipelineView):
    @extend_schema(
        operation_id="record_test_again",
        request=RecordAgainSerializer,
        parameters=[IF_MATCH],
        responses={200: SavedTestSerializer, **_REFUSALS},
    )
    def post(self, request: Request, slug: str, tool: str, name: str) -> Response:
        """Runs the test's call against the real systems, and replaces its recordings. What it expects stays."""
        pipeline, sent = self.pipeline, read_body(RecordAgainSerializer, request)
        _draft_with(pipeline, tool, name)
        if etag_sent(request) not in (None, pipeline.etag):
            raise drafts.StaleDraft(pipeline)
        try:
            recorded = record_again(pipeline, user_of(request), tool, name, ANY_WRITES if sent["allowWrites"] else "")
        except WouldWrite as refusal:
            raise EditRefused(f'Nothing was run. {refusal} To go ahead, send {{"allowWrites": true}}.') from None
        return Response({"tool": tool, "test": recorded.test}, headers={"ETag": f'"{recorded.pipeline.etag}"'})


class Verify(PipelineView):
    @extend_schema(operation_id="verify_draft", request=VerifySerializer, responses=VerdictsSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Runs the draft's saved tests. They reach no other system, and nothing is deployed."""
        draft, sent = self.pipeline.document, read_body(VerifySerializer, request)
        verdicts = verify(draft, sent["tool"], sent["name"], afresh=True)
        if not verdicts and (sent["tool"] or sent["name"]):
            raise NotFound("There is no such test.")
        return Response(VerdictsSerializer({"passed": not failures_in(verdicts), "results": verdicts}).data)
