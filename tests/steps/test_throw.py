from tests.support.documents import step
from tests.support.engine import run, text_of


def test_the_client_sees_the_code_and_the_message():
    result = run(
        step("throw", code="{{ args.status }}", message="No {{ args.what }}."),
        arguments={"status": 404, "what": "order"},
    )
    assert (result.is_error, text_of(result)) == (True, "404: No order.")
