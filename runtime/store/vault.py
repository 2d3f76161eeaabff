"""Encrypts secrets, connections, accounts, stored values, runs' keys and the signing key, by TOOLRAIL_SECRET_KEY."""

import base64
import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import cast

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.utils import timezone

from runtime.store.durable.models import DurableRun
from runtime.store.models import Connection, Keyring, LinkedAccount, Secret, StoredValue, ValueSpace
from runtime.store.notices import announce_change

_ROTATION_LOCK = int.from_bytes(b"rotation") >> 1


class WrongSecretKey(ImproperlyConfigured):
    def __init__(self) -> None:
        super().__init__(
            "TOOLRAIL_SECRET_KEY is not the key that this database was encrypted with. Nothing has been changed. "
            "Set it to the right key; one that Toolrail made is in the file secret-key, in the data folder."
        )


class RefreshUnderWay(Exception):
    """The process that is refreshing a linked account could not store its new token under another key."""


@dataclass(frozen=True)
class Vault:
    cipher: Fernet
    signing_key: ec.EllipticCurvePrivateKey

    def encrypt(self, value: str) -> str:
        return self.cipher.encrypt(value.encode()).decode()

    def decrypt(self, ciphertext: str) -> str:
        try:
            return self.cipher.decrypt(ciphertext).decode()
        except InvalidToken:
            raise WrongSecretKey from None


def has_keyring() -> bool:
    """Whether anything has been encrypted yet. The database may not have its tables."""
    return Keyring._meta.db_table in connection.introspection.table_names() and Keyring.objects.exists()


def open_vault(lock: bool = False) -> Vault:
    """Makes the keyring on first use. A writer takes the `lock`, so that no rotation comes between."""
    rows = Keyring.objects.select_for_update() if lock else Keyring.objects.all()
    if (keyring := rows.filter(pk=1).first()) is None:
        keyring, _ = rows.get_or_create(pk=1, defaults=_sealed(str(settings.SECRET_KEY), _new_signing_key()))
    cipher = _cipher(str(settings.SECRET_KEY), keyring.salt)
    try:
        signing_key = serialization.load_der_private_key(cipher.decrypt(keyring.signing_key), None)
    except InvalidToken:
        raise WrongSecretKey from None
    return Vault(cipher, cast(ec.EllipticCurvePrivateKey, signing_key))


def hold_off_rotation() -> None:
    """Until the transaction ends. Unlike the keyring's lock, many can hold this at once."""
    _take_rotation_lock("pg_advisory_xact_lock_shared")


def _take_rotation_lock(function: str) -> None:
    if connection.vendor == "postgresql":  # On SQLite, every transaction has the database to itself.
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s)", [_ROTATION_LOCK])


@transaction.atomic
def rotate(new_secret_key: str, new_signing_key: bool) -> None:
    _take_rotation_lock("pg_advisory_xact_lock")
    old = open_vault(lock=True)
    if LinkedAccount.objects.filter(lease_ends_at__gt=timezone.now()).exists():
        raise RefreshUnderWay
    signing_key = _new_signing_key() if new_signing_key else old.signing_key
    sealed = _sealed(new_secret_key, signing_key)
    new = Vault(_cipher(new_secret_key, sealed["salt"]), signing_key)
    list(ValueSpace.objects.select_for_update())  # Store steps write under these locks.
    for model in (Secret, Connection, LinkedAccount, StoredValue):
        for pk, ciphertext in model.objects.values_list("pk", "ciphertext"):
            model.objects.filter(pk=str(pk)).update(ciphertext=new.encrypt(old.decrypt(ciphertext)))
    for run_id, ciphertext in DurableRun.objects.order_by("pk").values_list("pk", "ciphertext"):
        # A run whose key is lost already must not keep everything else from being rotated.
        with suppress(WrongSecretKey):
            DurableRun.objects.filter(pk=run_id).update(ciphertext=new.encrypt(old.decrypt(ciphertext)))
    Keyring.objects.filter(pk=1).update(**sealed)
    announce_change()


def _new_signing_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _sealed(secret_key: str, signing_key: ec.EllipticCurvePrivateKey) -> dict[str, str]:
    salt = secrets.token_hex(16)
    der = signing_key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {"salt": salt, "signing_key": _cipher(secret_key, salt).encrypt(der).decode()}


@cache
def _cipher(secret_key: str, salt: str) -> Fernet:
    # These parameters are part of the stored format.
    derived = hashlib.scrypt(secret_key.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32)
    return Fernet(base64.urlsafe_b64encode(derived))
