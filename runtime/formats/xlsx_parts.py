"""Looks inside a workbook's zip for what calamine would miss, or would use too much memory to find."""

import io
import re
import zlib
from collections.abc import Iterator
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from runtime.document import limits
from runtime.formats.errors import FormatError
from runtime.formats.tables import TOO_MANY_CELLS, column_letters

LOCKED = "The workbook is locked with a password. Save a copy without one."

_CELL = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?(\w+)"')
_FORMULA_WITHOUT_VALUE = re.compile(rb"f>(?:</c>|<v ?/>|<v></v>)")
_FORMULA_WITH_RESULT = re.compile(rb"</f><v>(?!0</v>)")
_XLSXWRITER = "124519"  # the calcId that it writes
_TEXT_TYPES = ("str", "inlineStr")
_PADDING_FORMAT = re.compile(r"0[0 -]*0")  # as for a postcode or an account number


def too_far(row: int, column: int) -> FormatError:
    return FormatError(
        f"It reaches to {column_letters(column)}{row + 1}, and so spans {TOO_MANY_CELLS}. "
        "Delete any stray cell far from the table, or split the table."
    )


class Package:
    def __init__(self, content: bytes) -> None:
        if content.startswith(b"\xd0\xcf") and "EncryptedPackage".encode("utf-16-le") in content:
            raise FormatError(LOCKED)
        self._zip = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        members = self._zip.infolist() if self._zip else []
        if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
            raise FormatError("The workbook unpacks to more than 200 MB, which is the limit.")
        if any(member.flag_bits & 1 for member in members):
            raise FormatError("The file is a zip that is locked with a password. Unpack it first.")
        self._names = {member.filename for member in members}
        self.is_ods = "content.xml" in self._names
        if members and not self.is_ods and not any("workbook." in name.lower() for name in self._names):
            raise FormatError("The file is a zip or another kind of document, and not a workbook.")

    def check_sheet(self, name: str) -> dict[tuple[int, int], str]:
        """Returns the numbers that are shown with leading zeros, as text, by row and column."""
        content, paddings = self._sheet(name), self._paddings()
        stated = _LAST_CELL.search(content[:4096])
        last_row, last_column = _place_of(stated[1].decode() if stated else "")
        may_be_too_far = (last_row + 1) * (last_column + 1) > limits.TABLE_CELLS
        has_placeholders = self._has_zeros_for_results(content)
        if not (content and (paddings or may_be_too_far or has_placeholders or _FORMULA_WITHOUT_VALUE.search(content))):
            return {}
        padded, last_row, last_column = {}, 0, 0
        array_ends: dict[int, int] = {}  # by column, the last row that an array formula fills
        for cell in _cells_in(content):
            reference, value = cell.get("r", ""), cell.findtext("{*}v")
            (row, column), formula = _place_of(reference), cell.find("{*}f")
            if has_placeholders and formula is not None and formula.get("t") == "array":
                end_row, end_column = _place_of(formula.get("ref", "").rpartition(":")[2])
                array_ends |= dict.fromkeys(range(column, end_column + 1), end_row)
            is_placeholder = has_placeholders and value == "0" and cell.get("t") != "b"  # FALSE is stored as 0 too
            lacks_result = is_placeholder or (not value and cell.get("t") not in _TEXT_TYPES)
            if lacks_result and (formula is not None or row <= array_ends.get(column, -1)):
                raise FormatError(
                    f"The formula in {reference} has never been calculated. Open the workbook in Excel and save it."
                )
            last_row, last_column = max(row, last_row), max(column, last_column)
            if (last_row + 1) * (last_column + 1) > limits.TABLE_CELLS:
                raise too_far(last_row, last_column)
            pattern = paddings.get(cell.get("s"))
            if pattern and reference and value and value.isdecimal() and cell.get("t", "n") == "n":
                padded[row, column] = _padded(value, pattern)
        return padded

    def _has_zeros_for_results(self, sheet: bytes) -> bool:
        """XlsxWriter, which pandas uses, stores 0 for a formula, and in each further cell of an array formula.
        It asks Excel to calculate on opening or, in manual mode, not even on saving."""
        if b"</f><v>0</v>" not in sheet and b'<f t="array"' not in sheet:
            return False
        return any(
            # With XlsxWriter, a program may give just some results. Other writers calculate all formulas or none.
            _asks_for_calculation(each) or each.get("calcOnSave") == "0"
            if each.get("calcId") == _XLSXWRITER
            else _asks_for_calculation(each) and not _FORMULA_WITH_RESULT.search(sheet)
            for each in self._elements("xl/workbook.xml", "calcPr")
        )

    def _sheet(self, name: str) -> bytes:
        """Empty for any other kind of workbook than xlsx."""
        sheets = (each for each in self._elements("xl/workbook.xml", "sheet") if each.get("name") == name)
        ids = [value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")]
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        target = next((link.get("Target", "") for link in links if link.get("Id") in ids), "")
        return self._read(target[1:] if target.startswith("/") else f"xl/{target}")

    def _paddings(self) -> dict[str, str]:
        """The number formats that add leading zeros, by the index of each style that has one."""
        formats = self._elements("xl/styles.xml", "numFmt")
        codes = {each.get("numFmtId"): re.sub(r'[\\"]', "", each.get("formatCode", "")) for each in formats}
        if not (codes := {key: code for key, code in codes.items() if _PADDING_FORMAT.fullmatch(code)}):
            return {}
        used = (style.get("numFmtId") for styles in self._elements("xl/styles.xml", "cellXfs") for style in styles)
        return {str(index): codes[key] for index, key in enumerate(used) if key in codes}

    def _elements(self, path: str, name: str) -> list[Any]:
        content = self._read(path)
        parser = etree.XMLParser(resolve_entities=False)
        return list(etree.fromstring(content, parser).iter(f"{{*}}{name}")) if content else []

    def _read(self, path: str) -> bytes:
        if not self._zip or path not in self._names:
            return b""
        try:
            # With a size, so that a member which is larger than it says is not unpacked whole.
            with self._zip.open(path) as member:
                return member.read(self._zip.getinfo(path).file_size + 1)
        except (zlib.error, EOFError, NotImplementedError, ValueError):
            raise BadZipFile from None


def _asks_for_calculation(properties: Any) -> bool:
    return properties.get("fullCalcOnLoad") in ("1", "true")


def _cells_in(sheet: bytes) -> Iterator[Any]:
    """Those that hold something. Each row is let go once it has been read."""
    row: Any
    for _, row in etree.iterparse(io.BytesIO(sheet), tag="{*}row", resolve_entities=False):
        yield from filter(len, row)
        row.clear()
        if (previous := row.getprevious()) is not None:
            row.getparent().remove(previous)


def _place_of(reference: str) -> tuple[int, int]:
    if not (found := _CELL.fullmatch(reference)):
        return 0, 0
    column = sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(found[1])))
    return int(found[2]) - 1, column - 1


def _padded(digits: str, pattern: str) -> str:
    digits = digits.zfill(count := pattern.count("0"))
    return digits[:-count] + pattern.replace("0", "{}").format(*digits[-count:])
