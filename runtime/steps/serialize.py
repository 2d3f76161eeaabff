import re
from collections.abc import Iterable
from functools import partial
from typing import Literal

from pydantic import Field

from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.problems import Problem
from runtime.document.weight import weight_of
from runtime.formats.errors import FormatError
from runtime.formats.jobs import Writing
from runtime.formats.worker import run_in_worker
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text
from runtime.steps.files import safe_name
from runtime.steps.parse import Delimiter, unused_options

_MEDIA_TYPES = {
    "xml": "application/xml",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_SMALL = 4096  # Rows with different keys make a table of about the square of their size.
_MOST_HIDDEN_CHARACTERS = 128 * 1024  # more than history or a test keeps of one value


class SerializeSettings(Settings):
    format: Literal["xml", "csv", "xlsx"] = Field(title="Format")
    data: Json = Field(
        title="Data",
        description="For a table, a list of rows. For XML, an object with one key.",
        examples=["{{ message.rows }}"],
    )
    filename: Text = Field("", title="File name", examples=["orders"])
    sheet: Text = Field("", title="Sheet", description="The name on its tab.")
    delimiter: Delimiter = Field(
        "", title="Delimiter", description="If empty, a comma. In much of Europe, Excel expects a semicolon."
    )


class Serialize(StepType):
    type = "serialize"
    label = "Serialize"
    description = "Makes an Excel workbook, a CSV or an XML file."
    keywords = (
        "export",
        "write file",
        "create file",
        "excel",
        "xlsx",
        "csv",
        "spreadsheet",
        "xml",
        "report",
        "attachment",
    )
    output = (
        "A file that Respond, HTTP Request and Email can send: `filename`, `mimeType` and base64 `data`. "
        "It fails with `serialize_error`."
    )
    output_keys = {"filename": "string", "mimeType": "string", "data": "string"}
    group = "Data"
    settings = SerializeSettings
    starter = {"format": "xlsx", "data": "{{ message }}"}
    icon = "file-spreadsheet"
    colour = "violet"
    reaches_outside = False
    packs_text = True

    async def run(self, settings: SerializeSettings, context: StepContext) -> JsonObject:
        data, is_private = await context.compute(partial(_prepared, settings, context), settings.data)
        job = Writing(settings.format, data, settings.sheet, settings.delimiter)
        try:
            is_small = settings.format != "xlsx" and weight_of(data, _SMALL) <= _SMALL
            encoded = await (context.compute(job, data) if is_small else run_in_worker(job, context.pipeline_slug))
        except FormatError as error:
            raise StepError("serialize_error", str(error)) from None
        if is_private:
            # No mask can find a value once it is inside a file.
            context.hide(encoded[:_MOST_HIDDEN_CHARACTERS])
        return {"filename": _filename(settings), "mimeType": _MEDIA_TYPES[settings.format], "data": encoded}

    def summary(self, settings: JsonObject) -> str:
        return as_text(settings.get("filename") or as_text(settings.get("format", "")).upper())

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        return unused_options(settings, {"sheet": ("xlsx",), "delimiter": ("csv",)})


def _prepared(settings: SerializeSettings, context: StepContext) -> tuple[Json, bool]:
    """The data to write, and whether history must not show it.

    A table is masked as a reply is. XML is not, because it may be a request that has to carry a password.
    """
    data = settings.data if settings.format == "xml" else context.without_secrets(settings.data)
    return data, context.history_hides_any_in(compact_json(settings.data))


def _filename(settings: SerializeSettings) -> str:
    """A caller may choose the name, but not an ending under which the file would be run or shown as a page."""
    name = safe_name(settings.filename) or "data"
    endings = "csv|tsv|txt" if settings.format == "csv" else settings.format
    return name if re.search(rf"(?i)\.({endings})$", name) else f"{name}.{settings.format}"
