"""The Store step's values in the database.

Whoever changes a value first locks its ValueSpace. That makes each action atomic, keeps the space's totals exact, and
keeps a rotation of the key from coming between.
"""

import hashlib
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from runtime.document import limits
from runtime.document.decimal_paths import decimal_paths, with_decimals
from runtime.document.jsontext import Json, compact_json, encodable, load_json
from runtime.document.numbers import DecimalText
from runtime.engine.masking.masker import MASK
from runtime.expressions import arithmetic
from runtime.expressions.values import ExpressionError
from runtime.outbound.stored_values import Outcome, Owner, Request, StoreFailed
from runtime.store.models import Pipeline, StoredValue, ValueSpace
from runtime.store.vault import Vault, open_vault

_CHUNK = 500  # rows in one transaction, so that calls never wait long for the lock
_FULL = (
    f"This pipeline's store is full: it holds {limits.STORED_VALUES:,} values or "
    f"{limits.STORED_BYTES // limits.MEGABYTE} MB. Clear some on its Store tab, or let them expire."
)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def unexpired(pipeline_id: int, is_test: bool) -> QuerySet[StoredValue]:
    rows = StoredValue.objects.filter(space__pipeline=pipeline_id, space__is_test=is_test)
    return rows.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))


def value_in(row: StoredValue, vault: Vault) -> Json:
    return _found_in(row, vault).value


def _found_in(row: StoredValue, vault: Vault) -> Outcome:
    value, decimals, *secrets = load_json(vault.decrypt(row.ciphertext))
    return Outcome(with_decimals(value, decimals), found=True, is_hidden=row.is_hidden, secrets=secrets)


def read(request: Request) -> Outcome:
    row = unexpired(request.owner.pipeline_id, request.owner.is_test).filter(**_address_of(request)).first()
    return _found_in(row, open_vault()) if row else Outcome(None, False)


def change(request: Request) -> Outcome:
    """Call it in a transaction, and roll that back if it raises."""
    space = _locked_space(request.owner)
    vault, now = open_vault(), timezone.now()
    row = space.values.filter(**_address_of(request)).first()
    if row and row.expires_at and row.expires_at <= now:
        _remove(space, space.values.filter(pk=row.pk))
        row = None
    old = _found_in(row, vault) if row else Outcome(None, False)
    found, was_hidden = old.found, old.is_hidden
    if request.action == "delete":
        if row:
            _remove(space, space.values.filter(pk=row.pk))
        return replace(old, has_written=found)
    if request.action == "add" and found:
        return old

    is_increment = request.action == "increment"
    value = _sum(old.value if found else 0, request.value) if is_increment else request.value
    row = row or StoredValue(space=space, size=0, **_address_of(request))
    # A counter keeps its expiry, or a limit for each hour would never start again for a caller who keeps calling.
    if not (is_increment and row.expires_at):
        row.expires_at = now + timedelta(seconds=request.ttl_seconds) if request.ttl_seconds else None
    row.key = MASK if request.hides_key else _storable(request.key)
    row.caller = _storable(request.owner.caller_id)
    row.is_hidden = request.hides_value or (is_increment and was_hidden)
    text = encodable(compact_json([value, decimal_paths(value), *request.secrets]))
    size = len(f"{row.key}{row.caller}{text}".encode())
    space.count, space.size = space.count + (not found), space.size + size - row.size
    row.ciphertext, row.size, row.updated_at = vault.encrypt(text), size, now
    row.save()
    while space.count > limits.STORED_VALUES or space.size > limits.STORED_BYTES:
        if not _remove(space, space.values.filter(expires_at__lte=now)):
            raise StoreFailed(_FULL)
    space.save(update_fields=["count", "size"])
    return Outcome(value, found, has_written=True, is_hidden=is_increment and was_hidden)


def clear(pipeline_id: int, is_test: bool, rows: QuerySet[StoredValue]) -> int:
    """Call it in a transaction. Returns how many it deleted."""
    space = ValueSpace.objects.select_for_update().filter(pipeline=pipeline_id, is_test=is_test).first()
    return _remove(space, rows.filter(space=space), most=None) if space else 0


def sweep() -> None:
    """Deletes what has expired. Any process may do this at any time."""
    expired = StoredValue.objects.filter(expires_at__lte=timezone.now())
    while space_id := expired.order_by("expires_at").values_list("space", flat=True).first():
        with transaction.atomic():
            if space := ValueSpace.objects.select_for_update().filter(pk=space_id).first():
                _remove(space, expired.filter(space=space))


def _locked_space(owner: Owner) -> ValueSpace:
    spaces = ValueSpace.objects.select_for_update().filter(pipeline=owner.pipeline_id, is_test=owner.is_test)
    if space := spaces.first():
        return space
    open_vault(lock=True)  # A rotation cannot lock a space that does not exist yet.
    if not Pipeline.objects.filter(pk=owner.pipeline_id).exists():
        raise StoreFailed("The pipeline has been deleted, and its values with it.")
    return spaces.get_or_create(pipeline_id=owner.pipeline_id, is_test=owner.is_test)[0]


def _remove(space: ValueSpace, rows: QuerySet[StoredValue], most: int | None = _CHUNK) -> int:
    sizes = dict(rows.values_list("pk", "size")[:most])
    ids = list(sizes)
    for start in range(0, len(ids), _CHUNK):
        StoredValue.objects.filter(pk__in=ids[start : start + _CHUNK]).delete()
    space.count, space.size = space.count - len(ids), space.size - sum(sizes.values())
    space.save(update_fields=["count", "size"])
    return len(ids)


def _address_of(request: Request) -> dict[str, str]:
    return {"key_digest": digest_of(request.key), "caller_digest": digest_of(request.owner.caller_id)}


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return encodable(text).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _sum(old: Json, amount: Json) -> Json:
    left = _number(old, "The stored value is not a number, so it cannot be incremented.")
    try:
        return arithmetic.add(left, _number(amount, "The amount to increment by is missing, or is not a number."))
    except ExpressionError as error:
        raise StoreFailed(str(error)) from None


def _number(value: Json, fault: str) -> Json:
    if arithmetic.is_number(value):
        return value
    if isinstance(value, str) and arithmetic.reads_as_number(value):
        return DecimalText(value)
    raise StoreFailed(fault)
