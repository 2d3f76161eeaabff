import base64

import pytest

from runtime.document.jsontext import compact_json
from runtime.document.shape import require_shape
from runtime.formats.workbook_reader import read_workbook
from runtime.history.payloads import Payloads
from runtime.saved_tests.verdicts import verify
from tests.support.documents import pipeline, step, tool
from tests.support.engine import Engine, call, failure, output, run
from tests.support.files import as_file
from tests.support.upstream import web_server

ROWS = [{"name": "Zoë", "total": -1.5}, {"name": "Bo", "note": "x"}]
SEND = step("respond", content=[{"type": "file", "file": "{{ message }}"}])
BARE = step("respond", content=["{{ message }}"])


def test_respond_sends_a_workbook_as_it_is_and_a_csv_as_text():
    [block] = run(step("serialize", format="xlsx", data=ROWS, filename="../Q1 sales.exe"), SEND).content
    assert block["resource"]["uri"] == "file:///_Q1%20sales.exe.xlsx"
    assert read_workbook(base64.b64decode(block["resource"]["blob"]))["rows"] == [
        {"name": "Zoë", "total": -1.5, "note": None},
        {"name": "Bo", "total": None, "note": "x"},
    ]
    [block] = run(step("serialize", format="csv", data={"rows": ROWS}, delimiter="tab"), BARE).content
    text = "\ufeffname\ttotal\tnote\r\nZoë\t-1.5\t\r\nBo\t\tx\r\n"
    assert block["resource"] == {"uri": "file:///data.csv", "mimeType": "text/csv", "text": text}


def test_xml_is_a_file_and_a_bad_value_names_its_place():
    file = as_file(b'<?xml version="1.0" encoding="UTF-8"?>\n<a>1</a>', "application/xml")
    assert output(step("serialize", format="xml", data={"a": 1}, filename="a.XML")) == file | {"filename": "a.XML"}
    error = failure(step("serialize", format="xml", data={"a": {"1st": 1}}))
    assert (error.code, error.message[:9]) == ("serialize_error", 'a["1st"]:')


def test_a_file_carries_no_secret_to_the_client_and_nothing_hidden_into_history():
    def workbook_and_history(rows):
        document = pipeline(tool("t", step("serialize", format="xlsx", data=rows), SEND))
        reply, trace = call(document, secrets={"KEY": "a-long-private-key"})
        blob, kept = reply.content[0]["resource"]["blob"], {}
        Payloads(trace.masker).put(kept, "reply", reply.as_json())
        return read_workbook(base64.b64decode(blob))["rows"], blob[:200] in compact_json(kept)

    assert workbook_and_history([{"a": "b"}]) == ([{"a": "b"}], True)
    assert workbook_and_history([{"password": "hunter2"}]) == ([{"password": "hunter2"}], False)
    assert workbook_and_history([{"a": "is {{ secrets.KEY }}"}])[0] == [{"a": "is ***"}]


@pytest.mark.parametrize("secret", ["4711", "p&s'\"<1", "a long & private key"])
@pytest.mark.parametrize("format", ["xml", "csv", "xlsx"])
def test_no_way_of_reading_a_file_gives_the_client_a_secret(format, secret):
    key = "@code" if format == "xml" else "code"
    row = {"note": "is {{ secrets.KEY }}", key: "{{ secrets.KEY }}"}
    written = step("serialize", format=format, data={"row": row} if format == "xml" else [row])
    read = step("parse", format=format, data="{{ message }}")

    def received(*steps):
        return call(pipeline(tool("t", written, *steps)), secrets={"KEY": secret})[0]

    sent = received(SEND).content[0]["resource"]
    for file in (received().structured, sent | {"data": sent.get("blob")} if format == "xlsx" else sent["text"]):
        parsed = output(step("parse", format=format, data=file))
        assert (parsed.get("row") or parsed["rows"][0]) == {"note": "is ***", key: "***"}
    assert received(read).structured == parsed
    if format == "xml":
        copied = step("script", code="message")
        as_bytes = step("script", code="{'mimeType': 'application/octet-stream', 'data': message['data']}")
        assert received(copied).structured == received().structured
        assert received(copied, read).structured == parsed
        assert received(copied, SEND).content[0]["resource"] == sent
        assert received(as_bytes, SEND).content[0]["resource"]["blob"] == received().structured["data"]


@pytest.mark.parametrize("secret", ["4711", "p&s'\"<1", "a long & private key"])
@pytest.mark.parametrize("written", ["{}", "x{}y"])
def test_a_script_that_decodes_or_rewrites_an_xml_file_reveals_no_secret(written, secret):
    file = step("serialize", format="xml", data={"note": written.format("{{ secrets.KEY }}")})

    def received(code):
        script = step("script", code=f"import base64\ndata = base64.b64decode(message['data'])\n{code}")
        return call(pipeline(tool("t", file, script)), secrets={"KEY": secret})[0].content[0]["text"]

    masked = f"<note>{written.format('***')}</note>"
    assert received("data.decode()").endswith(masked)
    rewritten = received("base64.b64encode(data + b'<!-- seen -->').decode()")
    assert base64.b64decode(rewritten).decode().endswith(f"{masked}<!-- seen -->")


def test_an_xml_file_keeps_its_secret_for_a_service_and_data_that_looks_like_it_for_the_client():
    rows = [{"pin": "{{ secrets.PIN }}", "order": "{{ args.order }}"}]
    with web_server() as server, Engine(secrets={"PIN": "4711"}) as engine:
        server.pages["/"] = lambda request: (200, {}, b"")
        send = step("http", method="POST", url=f"{server.url}/", binary="{{ message }}")
        read = step("parse", format="xml", data="{{ steps.file }}")
        file = step("serialize", "file", format="xml", data={"row": rows[0]})
        assert engine.call(file, send, read, arguments={"order": "147110"}).reply.structured == {
            "row": {"pin": "***", "order": "147110"}
        }
        table = engine.call(step("serialize", format="csv", data=rows), SEND, arguments={"order": "4711"})
    assert b"<pin>4711</pin>" in server.requests[0].body
    assert table.reply.content[0]["resource"]["text"].endswith("***,4711\r\n")


def test_a_saved_test_runs_serialize_and_parse_for_real():
    steps = step("serialize", format="xlsx", data=ROWS), step("parse", format="xlsx", data="{{ message }}")
    tests = [{"name": name, "assert": [f"result.structuredContent.rows[1].name == '{name}'"]} for name in ("Bo", "Al")]
    require_shape(document := pipeline(tool("t", *steps, tests=tests)))
    assert [bool(verdict.reasons) for verdict in verify(document)] == [False, True]


def test_http_sends_the_file_as_it_is_and_parse_reads_what_http_fetches():
    with web_server() as server:
        server.pages["/"] = lambda request: (200, {"Content-Type": "application/octet-stream"}, request.body)
        post = {"method": "POST", "url": f"{server.url}/"}
        table = output(
            step("serialize", "file", format="xlsx", data=ROWS),
            step("http", multipart={"upload": "{{ message }}"}, **post),
            step("http", binary="{{ steps.file }}", **post),
            step("parse", format="xlsx", data="{{ message }}"),
        )
    multipart, binary = server.requests
    assert table["columns"] == ["name", "total", "note"]
    assert binary.headers["content-type"].endswith("spreadsheetml.sheet")
    assert binary.body in multipart.body
    assert b'filename="data.xlsx"' in multipart.body


def test_a_table_is_the_only_list_of_an_object_as_the_fields_view_maps_it():
    as_csv = [output(step("serialize", format="csv", data=data)) for data in ({"Invoice": ROWS}, ROWS)]
    assert as_csv[0] == as_csv[1]
    assert failure(step("serialize", format="csv", data={"a": ROWS, "b": ROWS})).code == "serialize_error"
