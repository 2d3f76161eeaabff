"""The problems of a document in this installation."""

from dataclasses import replace

from builder.environment import environment
from runtime.document.compatibility.findings import as_warnings, findings_in
from runtime.document.jsontext import JsonObject
from runtime.engine.compile import Compiled, compile_document
from runtime.engine.installation import Installation
from runtime.store.models import Pipeline, Secret, Variable


def check(document: JsonObject) -> Compiled:
    variables, secrets = (set(model.objects.values_list("name", flat=True)) for model in (Variable, Secret))
    slugs = set(Pipeline.objects.values_list("slug", flat=True))
    compiled = compile_document(document, Installation(variables, secrets, slugs), environment().reach)
    return replace(compiled, problems=[*compiled.problems, *as_warnings(findings_in(document))])
