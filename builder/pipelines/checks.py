"""The problems of a document in this installation."""

from runtime.document.jsontext import JsonObject
from runtime.engine.compile import Compiled, compile_document
from runtime.engine.installation import Installation
from runtime.store.models import Variable


def check(document: JsonObject) -> Compiled:
    return compile_document(document, Installation(set(Variable.objects.values_list("name", flat=True))))
