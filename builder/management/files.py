"""Document files named on the command line, where - is standard input."""

import sys
from contextlib import nullcontext
from pathlib import Path

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import read_document


def read_file(name: str) -> JsonObject:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            return read_document(file.read(limits.DOCUMENT_FILE_BYTES + 1))
    except OSError as error:
        raise InvalidDocument([Problem((), f"Cannot read the file: {error.strerror}.")]) from error


def report_line(name: str, problem: Problem) -> str:
    return f"{name}: {problem.severity}: {' '.join(str(problem).splitlines())}"
