"""The installation's variables."""

import re

from django.core.exceptions import ValidationError
from django.db import transaction

from runtime.store.models import Variable
from runtime.store.notices import announce_change

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


@transaction.atomic
def set_variable(name: str, value: str) -> None:
    name = name.strip()
    if not _NAME.fullmatch(name):
        raise ValidationError("A name is up to 128 letters (A to Z), digits or underscores, not starting with a digit.")
    Variable.objects.update_or_create(name=name, defaults={"value": value})
    announce_change()
