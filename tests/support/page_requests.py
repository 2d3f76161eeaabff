"""Waiting for a page's requests, and keeping one from the server until the test lets it go."""

import re
from contextlib import contextmanager

from tests.support.processes import wait_until

_PROBE = "/healthz?is-intercepted"


def wait_with(page, condition):
    """Playwright runs route and event handlers only while it is being called."""
    return wait_until(lambda: page.evaluate("1") and condition())


def intercept(page, url, handler, times=None):
    """`page.route` for a page that is open already. That call alone returns before Chromium intercepts anything, so on
    a busy machine the next request can get past it."""
    # The probe's route stays, so that the end of the test's own does not turn interception off again.
    page.route(lambda address: address.endswith(_PROBE), lambda route: route.fulfill(body="intercepted"))
    wait_until(lambda: page.evaluate("async (probe) => (await fetch(probe)).text()", _PROBE) == "intercepted")
    page.route(url, handler, times=times)


def hold_request(page, path, field, ask):
    """`ask` has the page post `field` to `path`. Returns that request's route; other requests pass."""
    held = []
    intercept(
        page, f"**/{path}", lambda route: held.append(route) if field in route.request.post_data else route.continue_()
    )
    ask()
    [route] = wait_with(page, lambda: held)
    return route


@contextmanager
def reply_held(page, path="edit|trigger"):
    held = []
    intercept(page, re.compile(f"/({path})$"), lambda route: held.append(route), times=1)
    yield
    wait_with(page, lambda: held)
    held[0].continue_()
