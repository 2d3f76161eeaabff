"""The example pipelines, and the sample database that some of them use."""

import sqlite3
from contextlib import closing
from functools import cache

from django.conf import settings
from filelock import FileLock

from builder.environment import data_folder
from runtime.document.jsontext import JsonObject
from runtime.document.shape import read_document
from runtime.store.models import Secret
from runtime.store.notices import announce_change
from runtime.store.vault import open_vault

SAMPLE_SECRET = "SAMPLE_SHOP_DB"
_FOLDER = settings.ASSETS_DIR / "examples"


@cache
def examples() -> dict[str, JsonObject]:
    """By file name. The documents are shared, so never change one in place."""
    return {file.stem: read_document(file.read_bytes()) for file in sorted(_FOLDER.glob("*.json"))}


def provide_sample_database(draft: str) -> None:
    """Call inside a transaction. A secret of that name which an admin has set stays as it is."""
    if f'"{SAMPLE_SECRET}"' not in draft or Secret.objects.filter(name=SAMPLE_SECRET).exists():
        return
    file = data_folder() / "sample-shop.sqlite3"
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with closing(sqlite3.connect(file)) as database:
                database.executescript((_FOLDER / "sample-shop.sql").read_text())
    ciphertext = open_vault(lock=True).encrypt(f"sqlite:///{file}")
    Secret.objects.get_or_create(name=SAMPLE_SECRET, defaults={"ciphertext": ciphertext})
    announce_change()
