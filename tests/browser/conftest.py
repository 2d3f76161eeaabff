from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import find_chromium
from tests.support.editor import Editor
from tests.support.processes import require
from tests.support.web import admin_cookies

expect.set_options(timeout=15_000)

_NO_TRAFFIC_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# With no graphics card, Chromium would emulate one.
_CHEAP_DRAWING = ["--disable-gpu", "--disable-software-rasterizer"]
# Each of these would have Chromium draw sixty frames a second. What fades out by itself, such as a toast, still does.
_NO_DECORATIVE_MOTION = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    *, ::before, ::after { transition: none !important; scroll-behavior: auto !important; caret-animation: manual }
    #progress::after, .is-loading::before, .ran-badge { animation: none !important }`);
  document.adoptedStyleSheets = [sheet];
}"""
# After a test that calls one of these, the next test gets a new tab.
_LASTING_CHANGES = ("on", "once", "route", "route_web_socket", "add_init_script", "set_viewport_size", "emulate_media")


# A package, not the session: while Playwright is open, its event loop keeps asyncio.run out of this thread.
@pytest.fixture(scope="package")
def browser():
    found = find_chromium()
    path = require(found, "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_NO_TRAFFIC_OF_ITS_OWN + _CHEAP_DRAWING)
        yield browser
        browser.close()


def new_context(browser):
    context = browser.new_context(
        viewport={"width": 1440, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.add_init_script(_NO_DECORATIVE_MOTION)
    return context


@pytest.fixture
def faults():
    """A script error or a policy violation on any page fails the test."""
    found = []
    yield found
    assert found == []


@contextmanager
def watching(page, faults):
    listeners = {
        "pageerror": lambda error: faults.append(str(error)),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "dialog": lambda dialog: dialog.accept(),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    if not page.is_closed():
        for event, listener in listeners.items():
            page.remove_listener(event, listener)


@pytest.fixture
def new_page(browser, faults):
    """Each page is a separate person's browser."""
    with ExitStack() as opened:

        def open_page():
            context = opened.enter_context(closing(new_context(browser)))
            return opened.enter_context(watching(context.new_page(), faults))

        yield open_page


@pytest.fixture(scope="package")
def shared_context(browser):
    """Tests share it for its cache, and its one tab for the scripts and styles that the tab has compiled."""
    with closing(new_context(browser)) as context:
        yield context


@pytest.fixture
def page(request, shared_context, faults, toolrail):
    """The admin's, with nothing of an earlier test but the caches. Unless the test opens the editor, it is at home."""
    context, blank = shared_context, f"{toolrail.builder}/healthz"
    page = context.pages[0] if context.pages else context.new_page()
    if page.url != blank:
        page.goto(blank)
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    context.clear_cookies()
    context.add_cookies(
        [{"name": name, "value": value, "url": toolrail.builder} for name, value in admin_cookies(toolrail).items()]
    )
    with watching(page, faults), ExitStack() as spies:
        methods = [(context, "new_cdp_session"), *((page, name) for name in _LASTING_CHANGES)]
        changes = [
            spies.enter_context(patch.object(owner, name, wraps=getattr(owner, name))) for owner, name in methods
        ]
        if "edit" not in request.fixturenames:
            page.goto(toolrail.builder)
        yield page
        for each in context.pages:
            if each is not page or any(change.called for change in changes):
                each.close()
        if not page.is_closed():
            page.goto(blank)
            page.mouse.move(0, 0)


@pytest.fixture
def edit(page, toolrail):
    """Opens a document in the editor, after deploying it unless told not to."""

    def open_editor(document, deploy=True):
        (toolrail.deploy if deploy else toolrail.put)(document)
        page.goto(f"{toolrail.builder}/pipelines/{document['slug']}")
        return Editor(page)

    return open_editor
