from tests.support.documents import transform
from tests.support.engine import run


def test_it_fills_in_strings_at_any_depth_and_keeps_key_order():
    result = run(transform({"z": [{"n": "{{ args.n }}"}], "{{ key }}": "n={{ args.n }}"}), arguments={"n": 2})
    assert list(result.structured.items()) == [("z", [{"n": 2}]), ("{{ key }}", "n=2")]
