import asyncio
import importlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from runtime.document import limits, media_types
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import Problem
from runtime.document.weight import LIGHT, is_light
from runtime.formats.errors import FormatError
from runtime.formats.jobs import Reading
from runtime.formats.worker import run_in_worker
from runtime.outbound.client import Answer
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text
from runtime.steps.files import Charset, file_in, from_base64, without_envelope

# How each format's files start. An xls is an OLE file, and so is a locked xlsx.
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"%PDF-": "pdf"}
_KINDS = {"xlsx": "a workbook", "pdf": "a PDF"}
_OPTIONS = {
    "sheet": ("xlsx",),
    "headerRow": ("csv", "xlsx"),
    "delimiter": ("csv",),
    "lists": ("xml",),
    "keepNamespaces": ("xml",),
    "charset": ("xml", "csv"),
}


def _one_character(written: str) -> str:
    delimiter = "\t" if written.lower() in ("tab", "\\t") else written
    if len(delimiter) > 1 or delimiter in ('"', "\r", "\n", " "):
        raise ValueError("Write one character, such as a semicolon, or the word tab.")
    return delimiter


Delimiter = Annotated[str, AfterValidator(_one_character)]


class ParseSettings(Settings):
    format: Literal["xml", "csv", "xlsx", "pdf"] = Field(title="Format")
    data: Json = Field(
        title="Data",
        description="Text, or a file: an object with data (base64) and mimeType.",
        examples=["{{ message.body }}"],
    )
    sheet: Text = Field("", title="Sheet", description="Its name or number. If empty, the first that shows anything.")
    header_row: int | None = Field(
        None, ge=0, title="Header row", description="If empty, it is found below any title. 0 means that there is none."
    )
    delimiter: Delimiter = Field("", title="Delimiter", description="If empty, it is found. For a tab, write tab.")
    lists: Annotated[list[str], Hint.TAGS] = Field(
        [],
        title="Lists",
        description="Elements that are a list even when they come once, such as order or orders.order. "
        "Those that later steps loop over need not be named.",
    )
    keep_namespaces: bool = Field(
        False, title="Keep namespaces", description="Adds @xmlns, for XML that you will send on."
    )
    charset: Charset = Field(
        "", title="Charset", description="Only for a file whose letters come out wrong.", examples=["windows-1250"]
    )


class Parse(StepType):
    type = "parse"
    label = "Parse"
    description = "Reads XML, a CSV, an Excel workbook or a PDF."
    keywords = ("read file", "xml", "csv", "excel", "xlsx", "spreadsheet", "pdf", "soap", "extract text", "import")
    output = (
        "XML as an object. A table as `rows`, `columns` and any `units`, `subtotals` and `totals`, and for a workbook "
        "`sheet` and `sheets`. A PDF as `pages` of text, and `scannedPages`. It fails with `parse_error`."
    )
    group = "Data"
    settings = ParseSettings
    starter = {"format": "csv", "data": "{{ message }}"}
    icon = "file-search"
    colour = "violet"
    reaches_outside = False
    unpacks_text = True

    async def run(self, settings: ParseSettings, context: StepContext) -> JsonObject:
        try:
            decode = partial(_content_of, settings)
            content = decode() if is_light(settings.data) else await asyncio.to_thread(decode)
            job = Reading(settings.format, content, settings.sheet, settings.delimiter, settings.header_row)
            if settings.format == "xml":
                read = await context.lists_read()
                named = {".".join(part.rpartition(":")[2] for part in name.split("/")) for name in settings.lists}
                names = read._replace(lists=read.lists | named)
                job = replace(job, names=names, keep_namespaces=settings.keep_namespaces)
            if _is_small(settings.format, content):
                return await context.compute(job, content)
            return await run_in_worker(job, context.pipeline_slug)
        except FormatError as error:
            raise StepError("parse_error", str(error)) from None

    def summary(self, settings: JsonObject) -> str:
        return f"{as_text(settings.get('format', '')).upper()} {as_text(settings.get('sheet', ''))}".strip()

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        return unused_options(settings, _OPTIONS)

    def warm_up(self, settings: JsonObject) -> None:
        if settings.get("format") == "xml":
            importlib.import_module("runtime.formats.xml_reader")


def unused_options(settings: JsonObject, formats_by_key: dict[str, tuple[str, ...]]) -> Iterable[Problem]:
    chosen = as_text(settings.get("format", ""))
    for key, formats in formats_by_key.items():
        if key in settings and chosen not in formats and "{{" not in chosen:
            yield Problem((key,), f"This is only for {' and '.join(formats)}, so it has no effect.", "warning")


def _is_small(format: str, content: str | bytes) -> bool:
    """Whether it is read sooner than a worker could be asked."""
    if not isinstance(content, str) or len(content) > LIGHT:
        return False
    # Each short row of a CSV is filled up to the header's width.
    return format == "xml" or len(content) * max(content.count("\n"), content.count("\r")) <= 8 * LIGHT


def _content_of(settings: ParseSettings) -> str | bytes:
    """Text for XML and CSV, and bytes for the others."""
    data, is_binary = without_envelope(settings.data), settings.format in _KINDS
    if isinstance(data, dict) and isinstance(data.get("text"), str) and not data.keys() & {"data", "blob"}:
        data = data["text"]
    if data is None or (isinstance(data, str) and not data.strip()):
        raise FormatError("There is nothing to read: the data is empty.")
    if isinstance(data, str) and not is_binary and not data.startswith("data:"):
        return _without_fence(_checked_size(data.removeprefix("\ufeff")))
    content, content_type = _bytes_in(data)
    found = next((kind for start, kind in _SIGNATURES.items() if content[:1024].lstrip().startswith(start)), None)
    if found and found != settings.format:
        raise FormatError(f"The file is {_KINDS[found]}. Set Format to {found}.")
    if not _checked_size(content):
        raise FormatError("There is nothing to read: the file is empty.")
    if is_binary:
        if found or (settings.format == "pdf" and b"%PDF-" in content[:1024]):
            return content
        is_markup = content.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<")
        advice = (
            "It is XML or a web page, such as an error page." if is_markup else "If it is a CSV, set Format to csv."
        )
        raise FormatError(f"The file is not {_KINDS[settings.format]}. {advice}")
    text = Answer(200, {"content-type": content_type}, content, media_types.codec_for(settings.charset) or "").text
    if "\0" in text:
        raise FormatError(
            "The file is not text, or is UTF-16 with no byte-order mark. For that, set Charset to utf-16le."
        )
    return _without_fence(text)


def _without_fence(text: str) -> str:
    """A model puts ``` around a table or XML. The first line is only emptied, so that the others keep their numbers."""
    opening = re.match(r"\s*```\w*(?=\r?\n)", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def _bytes_in(data: Json) -> tuple[bytes, str]:
    """The file's bytes, and its Content-Type if that is known."""
    if isinstance(data, str):
        with suppress(ValueError):
            return from_base64(data), ""
        return data.encode(errors="replace"), ""
    try:
        file = file_in(data)
    except ValueError as error:
        is_file = isinstance(data, dict) and isinstance(data.get("data"), str)
        advice = "The data must be text or a file, such as {{ message.body }}. JSON needs no Parse step."
        raise FormatError(str(error) if is_file else advice) from None
    return file.content, file.content_type


def _checked_size(content: Json) -> Json:
    if len(content) > limits.FILE_BYTES:
        raise FormatError("The file is larger than 32 MB, which is the limit.")
    return content
