import pytest

from tests.support.documents import pipeline, step, tool, transform
from tests.support.engine import call

SECRET = 'sk-live "é/+ ' + "x" * 100


@pytest.mark.parametrize(
    "leak",
    [
        transform("key={{ secrets.api }}"),
        transform({"nested": [{"key": "{{ secrets.api }}"}]}),
        transform("{{ {secrets.api: toJson(secrets)} }}"),
        transform("https://example.com/?key={{ urlEncode(secrets.api) }}"),
        transform("{{ args[secrets.api] }}"),
        step("throw", code="{{ secrets.api }}"),
        step("respond", content=[{"type": "resource", "resource": {"uri": "a:b", "text": "{{ secrets.api }}"}}]),
        step("respond", structured={"key": "{{ secrets.api }}"}),
    ],
)
def test_a_secret_reaches_neither_the_client_nor_the_log(leak, caplog):
    document = pipeline(tool("t", step("log", text="{{ secrets }}", level="error"), leak))
    result, trace = call(document, secrets={"api": SECRET, "shorter": "live"})
    for place in (repr(result), repr(trace.logs), caplog.text):
        assert "***" in place
        assert "xxx" not in place


def test_the_flow_itself_sees_the_real_value():
    result, _ = call(
        pipeline(tool("t", transform("{{ secrets.api }}"), transform("{{ size(message) }}"))), secrets={"api": SECRET}
    )
    assert result.content[0]["text"] == str(len(SECRET))
