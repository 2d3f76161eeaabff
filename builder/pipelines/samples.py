"""The example pipelines, and the sample database that some of them use."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from filelock import FileLock

from builder.host.environment import data_folder
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import read_document
from runtime.store.models import DEFAULT_PROJECT, Project
from runtime.store.notices import announce_change
from runtime.store.vault import WrongSecretKey, open_vault

SAMPLE_SECRET = "SAMPLE_SHOP_DB"
_FOLDER = settings.ASSETS_DIR / "examples"


@cache
def examples() -> dict[str, JsonObject]:
    """By file name. The documents are shared, so never change one in place."""
    return {file.stem: read_document(file.read_bytes()) for file in sorted(_FOLDER.glob("*.json"))}


def provide_sample_database(project: Project, draft: str) -> None:
    """Call inside a transaction. A secret of that name which an admin has set stays as it is."""
    if f'"{SAMPLE_SECRET}"' not in draft:
        return
    # The examples write to it, so each project has its own.
    file = data_folder() / f"sample-shop{'' if project.name == DEFAULT_PROJECT else f'-{project.pk}'}.sqlite3"
    if project.secrets.filter(name=SAMPLE_SECRET).exists():
        if file.exists():
            _add_missing_tables(file)
        return
    try:
        vault = open_vault(lock=True)
    except WrongSecretKey:
        message = (
            f"The secret {SAMPLE_SECRET} cannot be made, because TOOLRAIL_SECRET_KEY is not this database's key. "
            "If the key was rotated, restart Toolrail with the new one."
        )
        raise InvalidDocument([Problem((), message)]) from None
    _add_missing_tables(file)
    ciphertext = vault.encrypt(f"sqlite:///{quote(str(file))}")
    project.secrets.get_or_create(name=SAMPLE_SECRET, defaults={"ciphertext": ciphertext})
    announce_change()


def _add_missing_tables(file: Path) -> None:
    """An interrupted start leaves the file empty, and an earlier version's lacks the script's last table."""
    with FileLock(f"{file}.lock"), closing(sqlite3.connect(file)) as database:
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'refunds'").fetchone() is None:
            database.executescript((_FOLDER / "sample-shop.sql").read_text())
