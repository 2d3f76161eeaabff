from tests.support.documents import step
from tests.support.engine import failure, output


def test_the_message_is_filled_in_only_when_the_condition_is_false():
    check = step("assert", that="!has(args.fault)", message="Refused: {{ args.fault }}")
    assert output(check, arguments={"a": 1}) == {"a": 1}
    assert str(failure(check, arguments={"fault": "late"})) == "assertion_failed: Refused: late"
