"""A project's variables and secrets."""

import hashlib
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction

from builder.connections.database_files import require_right_to_files
from builder.pipelines import audit
from builder.pipelines.masking_tests import mask_in_saved_tests
from builder.pipelines.permissions import (
    pipelines_in,
)
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS
from runtime.document.problems import Path
from runtime.engine.compile import compile_document
from runtime.store.models import Connection, Project, Secret, Variable
from runtime.store.notices import announce_change
from runtime.store.vault import Vault, WrongSecretKey, open_vault

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_SHORTEST_SECRET = 4
LONGEST_VALUE = 65_536
_SEALED = "\0"  # no stored secret has it, so a stored one cannot pass for a sealed value


@dataclass(frozen=True, order=True)
class Use:
    slug: str
    block: str
    live: bool  # False if only the draft reads it
    required: bool


class AlreadySet(Exception):
    def __init__(self, stored: Secret | Variable | Connection) -> None:
        super().__init__(stored.name)
        self.stored = stored


@transaction.atomic
def set_variable(project: Project, name: str, value: str, actor: str, replaces: str | None = None) -> None:
    """With `replaces`, it raises AlreadySet rather than overwrite any value but the one with that `stamp_of`."""
    name = _checked(name, value := _trimmed(value))
    _require_expected(project, Variable, name, replaces)
    project.variables.update_or_create(name=name, defaults={"value": value})
    audit.record(actor, "set variable", name, project=project)
    announce_change()


@transaction.atomic
def set_secret(project: Project, name: str, value: str, actor: str, replaces: str | None = None) -> list[str]:
    """`replaces` is as for a variable. Returns the slugs of the drafts in whose saved tests the value was masked."""
    name = _checked(name, value := _trimmed(value))
    if len(value.strip()) < _SHORTEST_SECRET:
        raise ValidationError(
            f"A secret needs at least {_SHORTEST_SECRET} characters: masking a shorter one would garble ordinary text."
        )
    require_right_to_files(value, actor)
    vault = _vault(lock=True)
    _require_expected(project, Secret, name, replaces)
    project.secrets.update_or_create(name=name, defaults={"ciphertext": vault.encrypt(value)})
    audit.record(actor, "set secret", name, project=project)
    announce_change()
    return mask_in_saved_tests(project, name, value, actor)


def stamp_of(stored: Secret | Variable | Connection) -> str:
    """Changes whenever the value does."""
    version = stored.value if isinstance(stored, Variable) else stored.updated_at.isoformat()
    return hashlib.sha256(f"{stored.name} {version}".encode()).hexdigest()[:32]


def seal(project: Project, value: str) -> str:
    """Encrypts a secret's new value, so that a page can carry it while it asks a question."""
    return _vault().encrypt(f"{_SEALED}{project.pk} {value}")


def unseal(project: Project, sealed: str) -> str:
    prefix = f"{_SEALED}{project.pk} "
    with suppress(WrongSecretKey, ValueError):
        if (text := _vault().decrypt(sealed)).startswith(prefix):
            return text.removeprefix(prefix)
    raise ValidationError("The secret was not set, because that page was out of date. Enter its value again.")


def _vault(lock: bool = False) -> Vault:
    return vault_or_refusal("The secret was not set", lock)


def vault_or_refusal(consequence: str, lock: bool) -> Vault:
    """With the wrong key, it raises a ValidationError that begins with `consequence`."""
    try:
        return open_vault(lock)
    except WrongSecretKey:
        raise ValidationError(
            f"{consequence}, because TOOLRAIL_SECRET_KEY is not the key that this database is encrypted with. "
            "If the key has been rotated, restart Toolrail with the new one."
        ) from None


def _require_expected(project: Project, model: type[Secret | Variable], name: str, stamp: str | None) -> None:
    stored = model.objects.select_for_update().filter(project=project, name=name).first() if stamp is not None else None
    if stored and stamp_of(stored) != stamp:
        raise AlreadySet(stored)


def _trimmed(value: str) -> str:
    # Enter in the form, `echo` and text editors add a final line break that is not part of the value.
    return value.removeprefix("\ufeff").rstrip("\r\n")


@transaction.atomic
def delete(project: Project, model: type[Secret | Variable], name: str, actor: str) -> None:
    kind, noun = ("secrets", "secret") if model is Secret else ("vars", "variable")
    name = name.strip()
    if not model.objects.filter(project=project, name=name).delete()[0]:
        raise ValidationError(f"There is no {noun} {name}.")
    if slugs := sorted({use.slug for use in uses(project)[kind, name] if use.live and use.required}):
        raise ValidationError(f"{name} was not deleted, because the live release of {', '.join(slugs)} reads it.")
    audit.record(actor, f"deleted {noun}", name, project=project)
    announce_change()


def uses(project: Project) -> dict[tuple[str, str], list[Use]]:
    """By `vars`, `secrets` or `connections`, and name."""
    found = defaultdict(list)
    for pipeline in pipelines_in(project).select_related("live").iterator(20):
        places: dict[tuple[str, str, str], Use] = {}
        documents = [(False, pipeline.document)] + ([(True, pipeline.live.document)] if pipeline.live else [])
        for live, document in documents:
            for need in sorted(compile_document(document).needs, key=lambda need: need.required):
                block = _block_label(document, need.path)
                places[need.kind, need.name, block] = Use(pipeline.slug, block, live, need.required)
        for (kind, name, _), use in places.items():
            found[kind, name].append(use)
    return found


def _block_label(document: JsonObject, path: Path) -> str:
    if kind := next((kind for kind in KINDS.values() if kind.member == path[0]), None):
        name: str = document[kind.member][path[1]]["name"]
        return name if kind.name == "tool" else f"{kind.name} {name}"
    if path[0] == "trigger":
        return "trigger"
    if path[0] == "subflows":
        return f"subflow {path[1]}"
    return "main flow" if path[0] == "steps" else "default route"


def _checked(name: str, value: str) -> str:
    if not _NAME.fullmatch(name := name.strip()):
        raise ValidationError("A name is up to 128 letters (A to Z), digits or underscores, not starting with a digit.")
    if len(value) > LONGEST_VALUE:
        raise ValidationError("A value can have at most 65,536 characters.")
    if "\0" in value:
        raise ValidationError("A value cannot hold a NUL character. If it comes from a file, save that as UTF-8.")
    return name
