"""Names that every client accepts."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from itertools import count

from runtime.document.compatibility.clients import LONGEST_NAME, prefix_for

LONGEST = 64
_SAFE = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MIN_NAME_LENGTH = 24  # names are never cut shorter, even if a long slug leaves less room


def is_safe(name: str) -> bool:
    return _SAFE.fullmatch(name) is not None


def safe_name(text: str) -> str:
    """Reduces text to a name that clients accept. The result may be empty."""
    if is_safe(text):
        return text
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", unaccented).strip("_.-")[:LONGEST]


def claim_name(wanted: str, taken: set[str], longest: int = LONGEST) -> str:
    """Returns a name that is not in `taken`, numbering it if necessary, and adds it to `taken`."""
    numbered = (f"{wanted[: longest - 1 - len(str(n))]}_{n}" if n > 1 else wanted for n in count(1))
    name = next(name for name in numbered if name not in taken)
    taken.add(name)
    return name


def fitted_names(wished: Mapping[str, str], slug: str, taken_names: Collection[str]) -> dict[str, str]:
    """Makes each safe name one that is free in the pipeline, and short enough for a client's prefix."""
    longest = max(LONGEST_NAME - len(prefix_for(slug)), _MIN_NAME_LENGTH)
    taken, used, names = {*taken_names, *wished.values()}, set(taken_names), {}
    for key, name in wished.items():
        wanted = name if len(name) <= longest else name[:longest].rstrip("_.-") or name[:longest]
        names[key] = name if wanted == name and name not in used else claim_name(wanted, taken, longest)
        used.add(names[key])
    return names
