"""Keeps a document from bringing in a saved test that holds the value of a secret."""

from collections.abc import Iterator

from builder.pipelines.parsed import document_in
from runtime.document.blocks import blocks_of
from runtime.document.jsontext import JsonObject, sorted_json
from runtime.document.kinds import disconnected_operation
from runtime.document.problems import InvalidDocument, Path, Problem
from runtime.engine.masking.masker import Masker
from runtime.outbound.connections.named import NamedConnection
from runtime.store.connections import decrypted
from runtime.store.models import Pipeline, Project
from runtime.store.vault import WrongSecretKey, open_vault

_MOST_PROBLEMS = 20
_NO_KEY = (
    "The new tests cannot be checked for secrets, because TOOLRAIL_SECRET_KEY is not this database's key. "
    "If the key was rotated, restart Toolrail with the new one."
)


def require_no_secret_in_tests(project: Project, document: JsonObject, pipeline: Pipeline | None) -> None:
    """Tests that `pipeline` already has are let through, so that setting a secret cannot block unrelated changes."""
    if not (tests := list(_tests_in(document))) or not (project.secrets.exists() or project.connections.exists()):
        return
    stored = [pipeline.draft, pipeline.live.text if pipeline.live else ""] if pipeline else []
    known = {_spelling(test) for text in stored if text for _, test in _tests_in(document_in(text))}
    if not (tests := [(path, test) for path, test in tests if _spelling(test) not in known]):
        return
    secrets = _secrets(project)
    masker = Masker([value for values in secrets.values() for value in values])
    leaks = [(path, test) for path, test in tests if masker.value(test) is not test]
    if leaks:
        raise InvalidDocument([_problem(path, test, secrets) for path, test in leaks[:_MOST_PROBLEMS]])


def _tests_in(document: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    for block in blocks_of(document):
        path, source = block.path, block.source
        if block.kind == "disconnected" and (owner := disconnected_operation(source)):
            path, source = (*path, owner[0].name), owner[1]
        yield from (((*path, "tests", at), test) for at, test in enumerate(source.get("tests", [])))


def _spelling(test: JsonObject) -> str:
    return sorted_json(test)


def _secrets(project: Project) -> dict[str, list[str]]:
    """By what to call them."""
    try:
        vault = open_vault()
        found = {
            f"the value of the secret {row.name}": [vault.decrypt(row.ciphertext)] for row in project.secrets.all()
        }
        for row in project.connections.all():
            connection = NamedConnection(row.pk, row.name, decrypted(row, vault))
            found[f"a credential of the connection {row.name}"] = connection.credentials
        return found
    except WrongSecretKey:
        raise InvalidDocument([Problem((), _NO_KEY)]) from None


def _problem(path: Path, test: JsonObject, secrets: dict[str, list[str]]) -> Problem:
    name = next(name for name, values in secrets.items() if Masker(values).value(test) is not test)
    return Problem(path, f"The test holds {name}, which viewers would see. Take it out.")
