from tests.support.documents import step
from tests.support.engine import run


def test_it_writes_one_line_and_passes_the_message_on(caplog):
    result = run(step("log", text="Got {{ args.q }}", level="warning"), arguments={"q": "a\nERROR forged"})
    [record] = caplog.records
    assert record.levelname == "WARNING"
    assert record.getMessage().endswith('"Got a\\nERROR forged"')
    assert result.structured == {"q": "a\nERROR forged"}
