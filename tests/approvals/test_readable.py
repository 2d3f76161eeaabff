"""JSON, drawn for an approver."""

import lxml.html
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.approvals.readable import Readable
from runtime.document.jsontext import parse_json


def drawn(value):
    return lxml.html.fragment_fromstring(Readable(value).html, create_parent=True)


def texts(page, path):
    return [each.text_content() for each in page.xpath(path)]


def test_fields_become_labelled_rows_and_records_a_table_with_every_digit():
    order = (
        '{"orderId": 9007199254740993, "VAT": 1e21, "lines": [{"unit_price": 0.10000000000000000001}, {"sku": "a"}]}'
    )
    page = drawn(parse_json(order))

    assert texts(page, "//dt") == ["Order id", "VAT", "Lines"]
    assert texts(page, "//dd")[:2] == ["9007199254740993", "1000000000000000000000"]
    assert texts(page, "//th") == ["Unit price", "Sku"]
    assert texts(page, "//td") == ["0.10000000000000000001", "", "", "a"]


def test_zero_and_false_are_not_called_empty():
    assert texts(drawn([0, False, None, "", [], {}]), "//li") == ["0", "No", "None", "Empty", "Empty", "Empty"]


def test_a_decoy_key_and_characters_that_hide_or_reverse_text_show_for_what_they_are():
    page = drawn({"amount": "\u202e100", "Amount": 1, "amo\u200bunt": 2})

    assert texts(page, "//dt") == ["amount", "Amount", "amo[U+200B]unt"]
    assert texts(page, "//dd")[0] == "[U+202E]100"


def test_what_does_not_fit_a_page_is_never_left_out_silently():
    for large in (list(range(50_000)), [{"n": 1}] * 50_000, {str(n): n for n in range(50_000)}, "x" * 5_000_000):
        shown = Readable(large)
        assert shown.is_cut
        assert "are not shown" in shown.html
        assert len(shown.html) < 300_000
    assert not Readable([{"n": 1, "text": "words"}] * 500).is_cut


markup = st.sampled_from(["<script>", "</dd><h1>Approved", '"><img src=x>', "&lt;b&gt;", "{0}"])


@settings(max_examples=40)
@given(st.recursive(markup, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(markup, inner, max_size=3)))
def test_text_never_becomes_markup(value):
    tags = {each.tag for each in drawn(value).iter()}
    assert tags <= {"div", "dl", "dt", "dd", "ol", "li", "bdi", "span", "table", "thead", "tbody", "tr", "th", "td"}
