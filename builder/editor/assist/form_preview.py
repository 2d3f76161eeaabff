"""The draft as it would be if the step's form were applied. Nothing is written."""

from collections import defaultdict
from functools import cached_property

from builder.editor.assist.replay import Replay
from builder.editor.assist.scope import Scope, StoredValues
from builder.editor.assist.values import Value, values_in
from builder.editor.forms.inputs import Input
from builder.editor.forms.step_form import StepForm
from builder.edits import EditRefused, steps
from builder.edits.lookup import require_block, require_step
from builder.models import User
from builder.pipelines.checks import check
from builder.testing.records import last_trial
from builder.testing.running import TrialRequest
from runtime.document.model import Step
from runtime.document.problems import Problem, format_path
from runtime.document.shape import part_problems
from runtime.engine.references import Viewpoint
from runtime.store.models import Pipeline


class FormPreview:
    """Raises EditRefused if the step has left the draft."""

    def __init__(self, pipeline: Pipeline, user: User, form: StepForm) -> None:
        self.form = form
        self.project = pipeline.project
        self.document = pipeline.document
        require_step(require_block(self.document, form.block_key), form.name)
        form.validate()
        # The name stays, since the canvas, the Problems list and the test run all know the step by it.
        typed = form.step | {"name": form.name}
        if form.changed and not part_problems(Step, typed):
            try:
                self.document = steps.update_step(self.document, form.block_key, form.name, typed, form.origins)
            except EditRefused as refusal:
                form.attach(Problem((), str(refusal)))
        self.block = require_block(self.document, form.block_key)
        self.step = require_step(self.block, form.name)
        if self.block.step(name := str(form.outline["name"])) not in (None, self.step):
            form.attach(Problem(("name",), f"Another step in this block is already named {name}."))
        # Those that stop the form from being applied.
        self.refusals = [(part, problem) for part in form.parts() for problem in part.problems]
        self.replay = Replay(last_trial(pipeline, user, form.block_key), self.block, self.step)
        self._scopes: dict[bool, Scope] = {}

    def scope(self, deferred: bool = False) -> Scope:
        if deferred not in self._scopes:
            viewpoint = Viewpoint.of(self.step, deferred)
            self._scopes[deferred] = Scope(self.block, viewpoint, self.replay, self._stored, self.document)
        return self._scopes[deferred]

    def check(self) -> list[Problem]:
        """The problems of the whole draft. The step's own are attached to the form too."""
        depth = len(self.step.path)
        found = [problem.under(*self.step.path, *self.form.path_of(part)) for part, problem in self.refusals]
        unreadable = {part for part, _ in self.refusals}
        for problem in check(self.project, self.document).problems:
            rest = problem.path[depth:]
            if problem.path[:depth] == self.step.path and not (rest[:1] == ("flows",) and len(rest) > 2):
                # Such a field still has its former value here, so the problem is not about what is typed.
                if self.form.locate(rest) in unreadable:
                    continue
                self.form.attach(Problem(rest, problem.message, problem.severity))
            found.append(problem)
        return found

    def values(self) -> dict[str, list[tuple[str, Value]]]:
        """By field. Each comes with its place inside the field, which is empty unless the field holds JSON."""
        unreadable = {part for part, _ in self.refusals}
        by_field = defaultdict(list)
        for value in values_in(self.step, self.scope):
            field, rest = self.form.find(value.path)
            is_plain = isinstance(field, Input) and not field.language
            if field not in unreadable and not is_plain:
                by_field[field.name].append((format_path(rest), value))
        return by_field

    @cached_property
    def _stored(self) -> StoredValues:
        gateway = TrialRequest(self.block.key).caller(self.project, self.document).gateway
        has_sign_in = bool((self.document.get("trigger") or {}).get("signIn"))
        return StoredValues(self.project.variable_values(), self.project.secret_names(), gateway, has_sign_in)
