"""CSVs and workbooks, read and written in this process."""

import csv
import io
from datetime import date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.document.numbers import DecimalText
from runtime.formats.csv_reader import read_csv
from runtime.formats.errors import FormatError
from runtime.formats.table_writer import write_csv, write_workbook
from runtime.formats.workbook_reader import read_workbook
from tests.support.files import unzipped, workbook, workbook_of, zipped

CLEAN = "id,name,sum\n007,Ana,1\n008,Bo,2\n"
ROWS = [{"id": "007", "name": "Ana", "sum": "1"}, {"id": "008", "name": "Bo", "sum": "2"}]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", delimiter) for delimiter in (",", ";", "\t", "|", " , ")),
        CLEAN.replace("\n", "\r"),
        "sep=:\r\n" + CLEAN.replace(",", ":"),
        "Sales, by name\n" + CLEAN.replace(",", ";"),
        "Sales\n" + CLEAN,
        "Sales,,\n,,\n" + CLEAN.replace("\n", "\n\n"),
        "Account,DE44\nFrom,2024-01-01\n\n" + CLEAN,
        "Printed:,today\n" + CLEAN,
        ",id,name,sum,\n,007,Ana,1,\n,008,Bo,2,,\n",
        'id,name,sum\n="007",Ana,1\nid,name,sum\n"=""008""",Bo,2\n\x1a',
        CLEAN + "Total,,3.00\n",
        CLEAN + "Total,,3.01\n",
        CLEAN.replace("sum\n", "sum\n,,EUR\n"),
    ],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(text):
    assert read_csv(text)["rows"] == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
        ("a,tags\n1,x;y;z\n", [{"a": "1", "tags": "x;y;z"}]),
        (
            "a,a,,a 2\n1,2,3,4\n5\n",
            [{"a": "1", "a 3": "2", "Column C": "3", "a 2": "4"}, {"a": "5", "a 3": "", "Column C": "", "a 2": ""}],
        ),
        (",a\nx,y\n", [{"Column A": "x", "a": "y"}]),
        ("Name,2023\nTotal,5\nTotal,6\n", [{"Name": "Total", "2023": "5"}, {"Name": "Total", "2023": "6"}]),
        ("a,n,b\nBP,1,5\nTotal,1,7\n", [{"a": "BP", "n": "1", "b": "5"}, {"a": "Total", "n": "1", "b": "7"}]),
        ("a,,b\nx,y,1\nz,w,2\n", [{"a": "x", "Column B": "y", "b": "1"}, {"a": "z", "Column B": "w", "b": "2"}]),
        ("a,b\n", []),
    ],
)
def test_awkward_headers_and_rows_lose_nothing(text, rows):
    assert read_csv(text)["rows"] == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\nSmith, Ann,3\n", "Line 3 has 3 cells, and the header in line 1 has 2"),
        ("a,b\nw,x,y,z,z\n1,2\n", "Line 2 has 5 cells"),
        ("amount\n1,50\n2,30\n", "Line 2 has 2 cells"),
        ("name\nSmith, Ann\nBo\n", "Line 2 has 2 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n', "Line 3 opens a quote"),
        ('a,b\n"5" nails,2\n', "Line 2 has a quote in the middle"),
        ("1,2\n3,4\n", "Set Header row to 0"),
        ("a," * 2000 + "\n" + "1\n" * 2000, "more than 3,000,000 cells"),
        ("Region,Q1,,Q2,\n,In,Out,In,Out\nNorth,1,2,3,4\n", "Rows 1 and 2 both look like"),
        (",Q1,Q1\nRegion,In,Out\nNorth,1,2\n", "Rows 1 and 2 both look like"),
    ],
    ids=range(10),
)
def test_a_doubtful_csv_names_the_line(text, cause):
    with pytest.raises(FormatError, match=cause):
        read_csv(text)


def test_the_header_and_the_delimiter_can_be_chosen():
    assert read_csv("1,2\n", header_row=0)["rows"] == [{"Column A": "1", "Column B": "2"}]
    assert read_csv("x\ny\n1,5\n", ";", 2)["rows"] == [{"y": "1,5"}]


@given(st.lists(st.tuples(*[st.text('aé ,;"\n\r1', max_size=4)] * 2), max_size=4), st.sampled_from(",;\t"))
def test_a_written_csv_reads_back(pairs, delimiter):
    rows = [{"id": str(at), "x": f" {x}", "y": f"a{y}"} for at, (x, y) in enumerate(pairs)]
    content = write_csv({"rows": rows, "columns": ["id", "x", "y"]}, delimiter)
    assert read_csv(content.decode("utf-8-sig")) == {"rows": rows, "columns": ["id", "x", "y"]}


def test_cells_are_what_the_sheet_shows():
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write(0, 1, "Report")
        cells = [
            (0.1 + 0.2, ""),
            (1234567890123456, ""),
            ("007", ""),
            (1234, "00000"),
            (12345, "000\\-000"),
            (date(2024, 2, 1), "dd/mm/yyyy"),
            (datetime(2024, 2, 1, 9, 30), "dd/mm/yyyy hh:mm"),
            (time(9, 30), "hh:mm"),
            (timedelta(hours=26), "[h]:mm"),
            (True, ""),
            (None, ""),
        ]
        for column, (value, code) in enumerate(cells, start=1):
            sheet.write(2, column, f"c{column}")
            sheet.write(4, column, value, book.add_format({"num_format": code}))
        sheet.write(2, 12, "error")
        sheet.write_formula(4, 12, "=1/0", None, "#DIV/0!")

    [row] = read_workbook(workbook(fill))["rows"]
    assert list(row.values()) == [
        *(0.3, 1234567890123456, "007", "01234", "012-345", "2024-02-01", "2024-02-01T09:30:00", "09:30:00"),
        *("26:00:00", True, None, "#DIV/0!"),
    ]


def test_merged_cells_and_hidden_sheets():
    def fill(book):
        hidden, _, sheet = (book.add_worksheet(name) for name in ("Lookup", "Sheet1", "Sales"))
        hidden.write_column(0, 0, ["code", "x"])
        sheet.activate()
        hidden.hide()
        sheet.merge_range("A1:C1", "Sales")
        sheet.merge_range("A2:A3", "Region")
        sheet.merge_range("B2:C2", "Q1")
        sheet.write_row("B3", ["In", "Out"])
        sheet.merge_range("A4:A5", "North")
        sheet.write_row("B4", [1, 2])
        sheet.write_row("B5", [3, 4])

    content = workbook(fill)
    assert read_workbook(content) == {
        "rows": [{"Region": "North", "Q1 In": 1, "Q1 Out": 2}, {"Region": "North", "Q1 In": 3, "Q1 Out": 4}],
        "columns": ["Region", "Q1 In", "Q1 Out"],
        "sheet": "Sales",
        "sheets": ["Sheet1", "Sales"],
    }
    assert [read_workbook(content, name)["sheet"] for name in ("lookup", "2")] == ["Lookup", "Sales"]
    with pytest.raises(FormatError, match=r"no sheet Sale\. The sheets are Sheet1, Sales"):
        read_workbook(content, "Sale")


def test_an_ods_is_read_too():
    cells = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cells.format(text)}</table:table-row>" for text in ("name", "Zoë"))
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>',
    }
    assert read_workbook(zipped(members))["rows"] == [{"name": "Zoë"}]


def notes_first(book):
    book.add_worksheet("Notes").write_column(0, 0, ["Exported", "today"])
    book.add_worksheet("Data").write_row(0, 0, ["a", "b"])


def far_cell(book):
    sheet = book.add_worksheet()
    sheet.write("A1", "a")
    sheet.write("Z900000", 1)


def one_result_given(book):
    sheet = book.add_worksheet()
    sheet.write_row("A1", ["a", "b"])
    sheet.write_formula("A2", "=1+1", value=2)
    sheet.write_formula("B2", "=1-1")


def array_formula(book):
    """A result can be given only for its first cell."""
    sheet = book.add_worksheet()
    sheet.write_row("A1", ["a", "b"])
    sheet.write_column("A2", [1, 2])
    sheet.write_array_formula("B2:B3", "{=A2:A3*2}", value=2)
    return sheet


def calculated_on_request(book):
    book.set_calc_mode("manual")
    one_result_given(book)


def never_calculated():
    members, name = unzipped(workbook_of([["a"], ["=1+1"]])), "xl/worksheets/sheet1.xml"
    return zipped(members | {name: members[name].replace(b"</f><v>0</v>", b"</f><v/>")})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(notes_first), "Notes has one column .* Set Sheet"),
        (lambda: workbook(far_cell), "Sheet Sheet1: It reaches to Z900000"),
        (never_calculated, "formula in A2 has never been calculated"),
        (lambda: workbook_of([["a"], ["=1+1"]]), "formula in A2 has never been calculated"),  # XlsxWriter stores 0
        (lambda: workbook(one_result_given), "formula in B2 has never been calculated"),
        (lambda: workbook(calculated_on_request), "formula in B2 has never been calculated"),
        (lambda: workbook(array_formula), "formula in B3 has never been calculated"),
        (lambda: workbook_of([["a"]])[:-200], "damaged or cut short"),
        (lambda: zipped(unzipped(workbook_of([["a"]])) | {"xl/worksheets/sheet1.xml": "<a><b"}), "damaged"),
        (lambda: zipped({"word/document.xml": ""}), "not a workbook"),
        (lambda: zipped({"xl/workbook.xml": bytes(201 * 2**20)}), "unpacks to more than 200 MB"),
    ],
)
def test_a_bad_workbook_is_refused_with_its_cause(make, cause):
    with pytest.raises(FormatError, match=cause):
        read_workbook(make())


def test_a_formula_that_was_calculated_may_be_zero():
    members = unzipped(workbook_of([["a"], ["=1-1"]]))
    saved_by_excel = members["xl/workbook.xml"].replace(b' fullCalcOnLoad="1"', b"")
    assert read_workbook(zipped(members | {"xl/workbook.xml": saved_by_excel}))["rows"] == [{"a": 0}]

    members = unzipped(workbook(one_result_given))
    by_a_writer_that_calculates = members["xl/workbook.xml"].replace(b' calcId="124519"', b"")
    assert read_workbook(zipped(members | {"xl/workbook.xml": by_a_writer_that_calculates}))["rows"] == [
        {"a": 2, "b": 0}
    ]


def test_a_zero_beside_an_array_formula_whose_results_were_all_written_is_a_value():
    def with_results(book):
        sheet = array_formula(book)
        sheet.write_row("A3", [0, 4])
        sheet.write_row("A4", [3, 0])

    assert read_workbook(workbook(with_results))["rows"] == [{"a": 1, "b": 2}, {"a": 0, "b": 4}, {"a": 3, "b": 0}]


def test_a_result_of_false_is_no_placeholder():
    def with_false(book):
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write_formula("A2", "=1=2", value=False)

    assert read_workbook(workbook(with_false))["rows"] == [{"a": False}]


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=1}", "<r></r></si><f>1</f><r></r>"]


def test_no_csv_cell_is_a_formula_whichever_delimiter_excel_expects():
    numbers = [-5, "-19.90", DecimalText("-0.10"), 2**70, 1e-7]
    content = write_csv([["é", "x;=1+1", *FORMULAS], numbers])
    assert content.startswith(b"\xef\xbb\xbf\xc3\xa9")
    for delimiter in ",;":
        cells = next(csv.reader(io.StringIO(content.decode()), delimiter=delimiter))
        assert not [cell for cell in cells if cell.lstrip()[:1] in tuple("=+-@")]
    assert content.endswith(b"\r\n-5,-19.90,-0.10,1180591620717411303424,0.0000001\r\n")


def test_a_workbook_has_numbers_and_dates_but_no_formula():
    kept = [*FORMULAS, -5, 0.1, "007", "2024-02-01", True]
    given = [*kept, DecimalText("19.90"), 12345678901234567, DecimalText("0.1234567890123456789"), {"a": 1}]
    content = write_workbook([{"=v": value} for value in given], "Q1/Q2")
    table, members = read_workbook(content), unzipped(content)
    assert [row["=v"] for row in table["rows"]] == [
        *kept,
        19.9,
        "12345678901234567",
        "0.1234567890123456789",
        '{"a":1}',
    ]
    assert table["sheet"] == "Q1 Q2"
    assert not any(b"<f>" in member for member in members.values())
    assert b"yyyy" in members["xl/styles.xml"]
    assert content == write_workbook([{"=v": value} for value in given], "Q1/Q2")


@pytest.mark.parametrize(
    ("data", "cause"),
    [("text", "needs a list of rows"), ([{}, 1], "Row 2 is not an object"), ([{"a": "x" * 40_000}], "Cell A2 has")],
)
def test_what_a_sheet_cannot_hold_is_refused(data, cause):
    with pytest.raises(FormatError, match=cause):
        write_workbook(data)


def test_a_total_is_kept_apart_though_notes_follow_it():
    table = read_csv("area,sum\nN,1\nS,2\nTotal,3\n\nSource: ledger\nTotal is before tax,\n")
    assert [row["sum"] for row in table["rows"]] == ["1", "2", "", ""]
    assert table["totals"] == {"area": "Total", "sum": "3"}


def test_subtotals_are_kept_apart_so_that_nothing_counts_twice():
    table = read_csv("area,sum\nN,1\nN,2\nN Total,3\nS,4\nSubtotal,4\nTotal Ltd,9\nGrand Total,16\n")
    assert [row["sum"] for row in table["rows"]] == ["1", "2", "4", "9"]
    assert ([row["sum"] for row in table["subtotals"]], table["totals"]["sum"]) == (["3", "4"], "16")
