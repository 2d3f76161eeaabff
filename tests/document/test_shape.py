import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.document.problems import InvalidDocument
from runtime.document.shape import read_document, write_document
from tests.support.documents import ECHO, pipeline, step, tool, transform
from tests.support.strategies import json_values


def refusal(document):
    with pytest.raises(InvalidDocument) as refused:
        read_document(document if isinstance(document, str | bytes) else json.dumps(document))
    return str(refused.value)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (pipeline(timeoutMS=5), "trigger.timeoutMS: Unknown key. Did you mean timeoutMs?"),
        (pipeline(timeout_ms=5), "trigger.timeout_ms: Unknown key."),
        (pipeline(timeoutMs=900_001), "trigger.timeoutMs: Must be at most 900000."),
        (pipeline(timeoutMs="30"), "trigger.timeoutMs: Must be a whole number."),
        (pipeline(maxRequestMb=6), "trigger.maxRequestMb: Must be at most 5."),
        (pipeline(maxRequestMb=0), "trigger.maxRequestMb: Must be at least 1."),
        (pipeline(tool("search web")), "tools[0].name: Use 1 to 128 letters"),
        (pipeline(tool("a\n")), "tools[0].name: Use 1 to 128 letters"),
        (pipeline(tool("a" * 129)), "tools[0].name: Use 1 to 128 letters"),
        (pipeline(ECHO, ECHO), "tools[1].name: Another tool is already named echo."),
        (pipeline(tool("a", aliases=["echo"]), ECHO), "tools[0].aliases[0]: echo already names the tool echo."),
        (pipeline(tool("a", scopes=['say "hi"'])), "tools[0].scopes[0]: A scope is plain ASCII"),
        (pipeline(tool("a", transform(1, wen="true"))), "tools[0].flows.onProcess[0].wen: Unknown key."),
        (pipeline(tool("a", transform(1, "x"), on_exception=[transform(2, "x")])), "onException[0].name: Another step"),
        (pipeline(tool("a", transform(1, "two words"))), "onProcess[0].name: Use up to 64"),
        (pipeline(slug="Has Space"), "slug: Use 1 to 64 lower-case"),
        (pipeline() | {"format": 2}, "format: This version of Toolrail reads format 1 only."),
        (pipeline(ECHO) | {"trigger": None}, "trigger: Tools need a trigger."),
        (pipeline() | {"steps": [transform(1)]}, "steps: A pipeline with a trigger has no main flow."),
        ([], "A pipeline document is a JSON object"),
        ('{"slug": "a",\n "x": }', "line 2, column 7"),
        ('{"slug": "a", "slug": "b"}', 'The key "slug" appears twice'),
        ('{"slug": "a", "steps": [NaN]}', "NaN is not a number"),
        ('{"slug": "\\ud800"}', "half of a surrogate pair"),
        ('{"slug": "é"}'.encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_bad_document_is_refused_with_its_path(document, message):
    assert message in refusal(document)


def test_each_limit_is_named_just_past_it_and_not_at_it():
    def with_tools(count):
        return pipeline(*(tool(f"t{n}") for n in range(count)))

    def with_steps(count):
        return pipeline(tool("t", *[step("log")] * count))

    assert read_document(json.dumps(with_tools(500)))
    assert "the limit is 500" in refusal(with_tools(501))
    assert read_document(json.dumps(with_steps(5000)))
    assert "the limit is 5000" in refusal(with_steps(5001))
    assert read_document(json.dumps(pipeline(documentation="x" * (5 * 2**20 - 200))))
    assert "larger than 5 MB" in refusal(pipeline(documentation="x" * 5 * 2**20))
    assert "levels deep" in refusal("[" * 100_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    document = pipeline(ECHO, serverName="Café ☕")
    assert read_document(write_document(document).replace("\n", "\r\n").encode(encoding)) == document


@given(json_values, st.randoms())
def test_export_import_export_gives_the_same_bytes_in_the_same_order(value, random):
    keys = list(pipeline(tool("t", transform(value))).items())
    random.shuffle(keys)
    exported = write_document(dict(keys))
    imported = read_document(exported.encode())
    assert write_document(imported) == exported
    assert list(imported.items()) == keys
