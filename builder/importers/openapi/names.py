"""The names of what an OpenAPI import makes."""

import re

from builder.importers.common.names import safe_name

_COMPARISON = re.compile(r"(.*\w)[ \[]?([<>!]=?|<>|~)\]?")
# For a date or a text, and for a number.
_COMPARISONS = {
    "<": ("before", "below"),
    ">": ("after", "above"),
    "<=": ("on_or_before", "at_most"),
    ">=": ("on_or_after", "at_least"),
    **dict.fromkeys(("!", "!=", "<>"), ("not", "not")),
    "~": ("like", "like"),
}
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


def with_comparison_in_words(name: str, is_number: bool) -> str:
    """Sent< becomes Sent_before, which would otherwise lose its sign and look like Sent>."""
    if not (found := _COMPARISON.fullmatch(name)):
        return name
    return f"{found[1]}_{_COMPARISONS[found[2]][is_number]}"


def name_from_path(method: str, path: str) -> str:
    words = re.sub(r"\{([^{}]*)\}", r"by_\1", path)
    return safe_name(f"{method.lower()} {words}")


def constant_name(text: str) -> str:
    """petStore-key becomes PET_STORE_KEY."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", safe_name(text))
    return re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")


def secret_name(slug: str, key: str) -> str:
    """The slug comes first, so that a description cannot ask for a secret of its own choosing."""
    name = f"{constant_name(slug)[:40] or 'API'}_{key}"[:128]
    return f"API_{name}"[:128] if name[0].isdigit() else name
