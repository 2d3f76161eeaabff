import pytest

from tests.support.documents import container, step, throw, transform
from tests.support.engine import failure

REQUEST = step("http", url="{{ vars.api }}/a", method="POST", json="{{ message }}")


def retry(*steps, **settings):
    return container("retry", None, {"delayMs": 1, "on": "error.details.status >= 500"} | settings, attempt=list(steps))


def test_each_attempt_gets_the_same_input_until_one_succeeds(engine, upstream):
    upstream.pages["/a"] = lambda _: (503, {}, b"") if len(upstream.requests) < 3 else "done"
    assert engine.output(transform(1), retry(transform("{{ message + 1 }}"), REQUEST))["body"] == "done"
    assert [request.body for request in upstream.requests] == [b"2"] * 3


@pytest.mark.parametrize(("status", "attempts"), [(500, 4), (409, 1)])
def test_it_fails_with_the_last_error(engine, upstream, status, attempts):
    upstream.pages["/a"] = (status, {}, b"")
    assert engine.failure(retry(REQUEST, attempts=4)).details["status"] == status
    assert len(upstream.requests) == attempts


def test_the_delay_grows_by_the_backoff(engine):
    _, *attempts = engine.call(retry(throw(), on=True, delayMs=10, backoff=5)).trace.steps
    assert attempts[1].started_at - attempts[0].finished_at > 0.009
    assert attempts[2].started_at - attempts[1].finished_at > 0.049


def test_a_condition_that_fails_does_not_hide_the_error():
    assert failure(retry(throw())).code == "boom"
