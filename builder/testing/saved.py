"""Making a saved test of a run, and changing one. Each gives an operation on the draft.

Replaying takes time, so it is done here, before the draft is locked.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from uuid import UUID

from builder.edits import EditRefused, saved_tests
from builder.models import User
from builder.pipelines.permissions import runs_of
from builder.pipelines.pins import pins_of
from builder.runs.search import detail_of
from builder.testing.argument_fields import ArgumentField, fields_for, fill_fields, read_fields
from builder.testing.draft_call import TEST_GATEWAY
from builder.testing.excerpts import block_called, name_of, testable_blocks, trigger_of
from builder.testing.fingerprints import fingerprint_of
from builder.testing.following import environment_for
from builder.testing.records import trial_with_id
from runtime.access.caller import Caller
from runtime.document.blocks import Block
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import input_schema_of, split_name
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.saved_tests import SavedTest
from runtime.document.shape import part_problems
from runtime.expressions.values import ExpressionError
from runtime.saved_tests.assertions import compile_assertion
from runtime.saved_tests.from_run import Values, saved_test_from_run, with_new_result, with_new_variables
from runtime.saved_tests.recorded_steps import NoTest
from runtime.saved_tests.subject import Subject
from runtime.saved_tests.verdicts import verify
from runtime.store.models import Pipeline, Project


@dataclass(frozen=True)
class Change:
    tool: str  # the qualified name
    test: JsonObject  # as it will be
    operation: Callable[[JsonObject], JsonObject]
    label: str  # reads after "Undo"


def all_tests(draft: JsonObject) -> list[tuple[str, JsonObject]]:
    """Each with the qualified name of its operation."""
    return [(name_of(block), test) for block in testable_blocks(draft) for test in block.source.get("tests", [])]


def from_run(pipeline: Pipeline, user: User, run_id: UUID, name: str = "") -> Change:
    draft = pipeline.document
    called, gateway, detail = _record_of(pipeline, user, run_id)
    if gateway == TEST_GATEWAY:
        trigger = trigger_of(draft)
        gateway = "internal" if trigger.internal_api and not trigger.external_api else "external"
    if (block := block_called(draft, called)) is None or gateway == "chat":
        raise EditRefused(f"No test was made. This is no run of a {split_name(called)[0]} that the draft has.")
    subject = subject_in(draft, name_of(block))
    is_same = detail.get("fingerprint") in [fingerprint_of(draft, block, pins) for pins in ({}, pins_of(pipeline))]
    try:
        test = saved_test_from_run(subject, run_id, detail, gateway, values_of(pipeline.project), is_same)
    except NoTest as refusal:
        raise EditRefused(f"No test was made. {refusal}") from None
    return addition(pipeline.project, subject.name, test | {"name": name or test["name"]})


def subject_in(draft: JsonObject, tool: str) -> Subject:
    block = saved_tests.require_operation(draft, tool)
    return Subject(draft, block.source, block.kind)


def addition(project: Project, tool: str, test: JsonObject) -> Change:
    _require_valid(project, test)
    return Change(tool, test, lambda draft: saved_tests.add_test(draft, tool, test), f"adding a test of {tool}")


def replacement(project: Project, tool: str, name: str, test: JsonObject) -> Change:
    _require_valid(project, test)
    label = f"changing a test of {tool}"
    return Change(tool, test, lambda draft: saved_tests.replace_test(draft, tool, name, test), label)


def acceptance(project: Project, draft: JsonObject, tool: str, name: str) -> Change:
    subject = subject_in(draft, tool)
    try:
        test = with_new_result(subject, saved_tests.require_test(draft, tool, name), values_of(project))
    except NoTest as refusal:
        raise EditRefused(str(refusal)) from None
    label = f"accepting a new result of {tool}"
    return Change(tool, test, lambda draft: saved_tests.replace_test(draft, tool, name, test), label)


def accepting_new_results(project: Project, draft: JsonObject) -> Callable[[JsonObject], JsonObject]:
    """An operation after which every test whose result has changed expects the new one."""
    changes = [
        acceptance(project, draft, verdict.tool, verdict.name) for verdict in verify(draft) if verdict.can_be_accepted
    ]
    return lambda document: reduce(lambda edited, change: change.operation(edited), changes, document)


def argument_fields(block: Block, test: JsonObject) -> tuple[list[ArgumentField], JsonObject]:
    """Filled in from the test, with those that it lacks first, and the test's arguments that no field can hold."""
    fields, arguments = fields_for(input_schema_of(block.kind, block.source)), test.get("arguments", {})
    others = {key: value for key, value in arguments.items() if not fill_fields(fields, {key: value})}
    fill_fields(fields, {key: value for key, value in arguments.items() if key not in others})
    return sorted(fields, key=lambda field: bool(field.text) or not field.required), others


def new_arguments(project: Project, draft: JsonObject, tool: str, name: str, typed: Mapping[str, str]) -> Change:
    """`typed` is by the names of `argument_fields`. An argument with no field stays unless the tool refuses it."""
    test = saved_tests.require_test(draft, tool, name)
    fields, others = argument_fields(saved_tests.require_operation(draft, tool), test)
    for field in fields:
        field.text = typed.get(field.name, "")
    given = read_fields(fields)
    if field_at_fault := next((field for field in fields if field.problem), None):
        raise EditRefused(f"{field_at_fault.label}: {field_at_fault.problem}")
    for arguments in (others | given, given):
        change = replacement(project, tool, name, test | {"arguments": arguments})
        [verdict] = verify(change.operation(draft), tool, name)
        if not verdict.needs_arguments:
            return change
    raise EditRefused(verdict.reasons[0])


def new_variables(project: Project, draft: JsonObject, tool: str, name: str) -> Change:
    subject = subject_in(draft, tool)
    try:
        test = with_new_variables(subject, saved_tests.require_test(draft, tool, name), values_of(project))
    except NoTest as refusal:
        raise EditRefused(str(refusal)) from None
    for variable in subject.names_read("vars", only_required=True):
        if variable not in test.get("vars", {}):
            raise EditRefused(f"Set the variable {variable} first, on the Secrets page.")
    label = f"giving variables to a test of {tool}"
    return Change(tool, test, lambda draft: saved_tests.replace_test(draft, tool, name, test), label)


def _require_valid(project: Project, test: JsonObject) -> None:
    if problems := part_problems(SavedTest, test):
        raise InvalidDocument(problems)
    for position, source in enumerate(test.get("assert", [])):
        try:
            compile_assertion(source)
        except ExpressionError as error:
            raise InvalidDocument([Problem(("assert", position), str(error))]) from None
    if values_of(project).masker.value(test) is not test:
        message = "The test holds the value of a secret, which anyone who reads the document would see. Take it out."
        raise InvalidDocument([Problem((), message)])


def _record_of(pipeline: Pipeline, user: User, run_id: UUID) -> tuple[str, str, JsonObject]:
    """The Test tab's own record comes first: it has more room than history, and does not wait to be written."""
    if record := trial_with_id(pipeline, user, run_id):
        return record["tool"], TEST_GATEWAY, record
    if (run := runs_of(pipeline).filter(id=run_id).first()) is None:
        raise EditRefused("No test was made. This pipeline's history does not have that run.")
    detail = detail_of(run) | ({"reply": {}, "payloads": True} if run.status == "refused" else {})
    # A deleted pipeline's runs may have the number of another release.
    release = pipeline.releases.filter(number=run.release, created_at__lte=run.started_at).first()
    if release and (block := block_called(served := release.document, run.tool)):
        detail["fingerprint"] = fingerprint_of(served, block, {})
    return run.tool, run.gateway, detail


def values_of(project: Project) -> Values:
    environment = environment_for(project.pk, Caller())
    return Values(project.variable_values(), environment.secrets.keys(), environment.masker)
