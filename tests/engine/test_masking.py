import pytest

from runtime.engine.masking import Masker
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


def test_a_secret_that_was_pasted_with_spaces_is_masked_without_them_too():
    masker = Masker([" hunter/2\t", " ab "])
    assert masker.text("Bearer hunter/2, ?key=hunter%2F2, about") == "Bearer ***, ?key=***, about"


@pytest.mark.parametrize("masker", [Masker([" 482913 ", "true"]), Masker(base=Masker(["482913", "true"]))])
def test_a_number_is_masked_only_if_it_equals_a_secret(masker):
    assert masker.value({"pin": 482913, "all": [482913.0, 7]}) == {"pin": "***", "all": ["***", 7]}
    assert masker.value(482913) == "***"
    others = [1482913, 4829130, 482913.5, -482913, True, None]
    assert masker.value(others) is others
    link = {"type": "resource_link", "uri": "a:b", "name": "b", "size": 482913}
    assert masker.content(link) == link
