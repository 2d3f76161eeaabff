"""Finds the header of a table as people lay it out, and gives its rows as objects."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.formats.errors import FormatError

_ROWS_SAMPLED = 60
_MOST_TITLE_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[-+(]?[$€£]?[0-9][0-9.,:/ TZ-]*[%)]?")
_TOTAL = re.compile(
    r"(?i)(grand )?(total[es]?|totaal|sum(me|ma|a)?|soma|gesamt(summe)?)( g[eé]n?[eé]?ral)?:?|合計|合计"
)
_SUBTOTAL = re.compile(r"(?i)(sub-?total|sous-total|zwischensumme|total)( .+|:)?|.+ (sub-?)?total:?")
_UNIT = re.compile(r"[(\[].{1,12}[)\]]|(in )?([$€£¥%]|[A-Z]{3}|°[CF]|[kmc]?[gmlsth][²³]?|k?Wh?|pcs)")
_HALF_A_CENT = Decimal("0.005")
TOO_MANY_CELLS = f"more than {limits.TABLE_CELLS:,} cells, which is the limit"


class Row(NamedTuple):
    number: int  # as the user's program shows it
    cells: list[Json]

    @property
    def filled(self) -> list[int]:
        """The indexes of the cells that hold something."""
        return [at for at, cell in enumerate(self.cells) if not is_blank(cell)]


def is_blank(cell: Json) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def without_blank_rows(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not all(map(is_blank, row.cells))]


def header_index(rows: list[Row], header_row: int | None) -> int | None:
    """None if the table has no header. `header_row` is the user's choice, with 0 for none."""
    if header_row == 0 or not rows:
        return None
    if header_row is not None:
        if (index := next((at for at, row in enumerate(rows) if row.number == header_row), None)) is None:
            raise FormatError(f"Row {header_row} is empty, so it cannot be the header. Change Header row.")
        return index
    index = _first_below_titles(rows[:_ROWS_SAMPLED])
    if not any(_is_a_name(cell) for cell in rows[index].cells):
        raise FormatError(
            f"Row {rows[index].number} holds only numbers or dates. Set Header row to 0 if the table has no header, "
            "or else to the number of the row that names the columns."
        )
    return index


def refuse_second_header(rows: list[Row], index: int) -> None:
    """A CSV cannot merge cells, so Q1 over In and Out leaves a gap or a repeat. Nothing says which name covers what."""
    header, below = rows[index], rows[index + 1 : index + _ROWS_SAMPLED]
    if len(below) < 2 or not _has_only_names(below[0]):
        return
    names = [_name_in(cell) for cell in header.cells]
    gaps = [at for at in below[0].filled if at < len(names) and (not names[at] or names[at] in names[:at])]
    is_over_numbers = any(_holds_numbers(below[1:], at) for at in below[0].filled)
    if gaps and is_over_numbers and not _gives_units(below):
        raise FormatError(
            f"Rows {header.number} and {below[0].number} both look like the header. "
            "Set Header row to the one that names the columns."
        )


def _holds_numbers(rows: list[Row], at: int) -> bool:
    """Or dates."""
    cells = [row.cells[at] for row in rows if at < len(row.cells) and not is_blank(row.cells[at])]
    return bool(cells) and not any(map(_is_a_name, cells))


def _gives_units(rows: list[Row]) -> bool:
    """Whether the first has only the likes of EUR or (kg) over numbers, and lacks something that the next has."""
    if len(rows) < 2 or not set(rows[1].filled) - set(filled := rows[0].filled):
        return False
    below = rows[1:_ROWS_SAMPLED]
    return all(
        _is_a_name(cell := rows[0].cells[at]) and _UNIT.fullmatch(cell.strip()) and _holds_numbers(below, at)
        for at in filled
    )


def _first_below_titles(rows: list[Row]) -> int:
    filled = [row.filled for row in rows]
    widest, left = max(map(len, filled)), min(each[0] for each in filled)
    width = median_high(each[-1] + 1 for each in filled)

    def is_title(index: int) -> bool:
        cells, own = rows[index].cells, filled[index]
        # An export of an indexed table leaves the header's first cell blank.
        if own[0] == left + 1 and own[-1] + 1 >= width:
            return False
        return 2 * len(own) <= widest or (len(own) < widest and as_text(cells[own[0]]).rstrip().endswith(":"))

    index = next(at for at in range(len(rows)) if not is_title(at))
    follows_gap = index > 0 and rows[index].number > rows[index - 1].number + 1
    # A block of notes, such as a bank statement's, ends in an empty row and is narrower than the table below it.
    for at, (above, row) in enumerate(pairwise(rows[: _MOST_TITLE_ROWS + 1]), start=1):
        is_wider = len(filled[at]) > max(map(len, filled[:at])) and filled[at][-1] > max(
            each[-1] for each in filled[:at]
        )
        if at > index and row.number > above.number + 1 and is_wider and _has_only_names(row):
            return at
    if not 0 < index <= _MOST_TITLE_ROWS or not _is_a_name(rows[index].cells[filled[index][0]]):
        return 0
    # If the rows further down fit the first one, that is the header, and the wide row is a faulty one.
    others = [each[-1] for each in filled[1:index] + filled[index + 1 :]]
    is_stray = len(others) >= index and median_high(others) <= filled[0][-1] and not follows_gap
    return 0 if is_stray and (len(filled[0]) > 1 or len(filled[index]) < 3) else index


def _is_a_name(cell: Json) -> bool:
    return isinstance(cell, str) and bool(cell.strip()) and not _NUMBER_OR_DATE.fullmatch(cell.strip())


def _has_only_names(row: Row) -> bool:
    return all(_is_a_name(row.cells[at]) for at in row.filled)


def table_of(header: list[Json], rows: list[Row], empty: Json) -> JsonObject:
    """A column with no name and no value is left out. `empty` stands for a cell that a short row lacks."""
    width = max((len(row.cells) for row in rows), default=0)
    if max(width, len(header)) * len(rows) > limits.TABLE_CELLS:
        raise FormatError(f"The table has {TOO_MANY_CELLS}.")
    header = header + [None] * (width - len(header))
    kept = [
        at
        for at, name in enumerate(header)
        if not is_blank(name) or any(at < len(row.cells) and not is_blank(row.cells[at]) for row in rows)
    ]
    columns = _unique([_name_in(header[at]) or f"Column {column_letters(at)}" for at in kept])
    padding = [empty] * len(header)
    # A report that was made for printing has its header again on each page.
    cells = (row.cells + padding[len(row.cells) :] for row in rows if len(kept) < 2 or row.cells != header)
    objects = [dict(zip(columns, map(each.__getitem__, kept), strict=True)) for each in cells]
    units = {"units": objects.pop(0)} if _gives_units(rows) and rows[0].cells != header else {}
    return _with_totals_apart(objects) | {"columns": columns} | units


def _with_totals_apart(rows: list[JsonObject]) -> JsonObject:
    """Left among the rows, they would double every sum. A table that has any ends in one, or in notes below it."""
    end = next((at for at in range(len(rows), 0, -1) if not _is_a_note(rows[at - 1])), 0)
    rows, notes = rows[:end], rows[end:]
    if not rows or not (_says(rows[-1], _TOTAL) or _says(rows[-1], _SUBTOTAL)):
        return {"rows": rows + notes}
    kept, subtotals, start = [], [], 0
    for row in rows:
        kept.append(row)
        if _says(row, _SUBTOTAL) and not (row is rows[-1] and _says(row, _TOTAL) and _ends_in_sums(kept)):
            if _ends_in_sums(kept[start:]):
                subtotals.append(kept.pop())
            start = len(kept)
    totals = {"totals": kept.pop()} if _says(kept[-1], _TOTAL) and _ends_in_sums(kept) else {}
    return {"rows": kept + notes} | ({"subtotals": subtotals} if subtotals else {}) | totals


def _is_a_note(row: JsonObject) -> bool:
    """Such as a source or a page number. It stays among the rows, as it may be one that has only its name."""
    filled = [cell for cell in row.values() if not is_blank(cell)]
    return len(row) > 1 and len(filled) == 1 and _is_a_name(filled[0])


def _says(row: JsonObject, label: re.Pattern[str]) -> bool:
    return any(isinstance(cell, str) and label.fullmatch(cell.strip()) for cell in row.values())


def _ends_in_sums(rows: list[JsonObject]) -> bool:
    """Whether one of the last row's numbers is indeed its column's sum."""
    amounts = [name for name, cell in rows[-1].items() if _amount_in(cell, ".") or _amount_in(cell, ",")]
    sums = [any(_is_sum(rows, name, point) for point in ".,") for name in amounts]
    # Below a single row, one equal cell is chance: Total is also a company.
    return any(sums) and (len(rows) > 2 or all(sums))


def _is_sum(rows: list[JsonObject], name: str, point: str) -> bool:
    """Each row may have been rounded to a cent."""
    *parts, total = (_amount_in(row[name], point) for row in rows)
    return bool(total) and abs(sum(parts) - total) <= _HALF_A_CENT * len(parts)


def _amount_in(cell: Json, point: str) -> Decimal:
    """Zero for what is no number. `point` is the decimal separator."""
    text = re.sub(rf"[^0-9{point}(-]", "", as_text(cell)[:40]).replace(point, ".").replace("(", "-")
    return Decimal(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else Decimal()


def _name_in(cell: Json) -> str:
    return "" if cell is None else " ".join(as_text(cell).replace("\ufeff", "").split())


def _unique(names: list[str]) -> list[str]:
    taken, counts, unique = set(names), dict[str, int](), []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            while f"{name} {counts[name]}" in taken:
                counts[name] += 1
            taken.add(name := f"{name} {counts[name]}")
        unique.append(name)
    return unique


def column_letters(index: int) -> str:
    """A for 0 and AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
