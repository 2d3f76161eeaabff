"""Prints text that came from outside."""

import sys


def print_text(text: str) -> None:
    # As bytes, so that the file is the same under any locale.
    sys.stdout.buffer.write(text.encode())


def one_line(text: str) -> str:
    """Also without the escapes that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text)
