import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.editor import Editor, log_in
from tests.support.processes import require

expect.set_options(timeout=15_000)

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NO_TRAFFIC_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Not for the session: while Playwright is open, its event loop keeps asyncio.run out of this thread.
@pytest.fixture(scope="module")
def browser():
    found = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    path = require(found, "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_NO_TRAFFIC_OF_ITS_OWN)
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser):
    """Each page is a separate person's browser. A script error or a policy violation on any fails the test."""
    contexts, faults = [], []

    def open_page():
        context = browser.new_context(
            viewport={"width": 1440, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
        )
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page, toolrail):
    return log_in(new_page(), toolrail)


@pytest.fixture
def edit(page, toolrail):
    """Opens a document in the editor, after deploying it unless told not to."""

    def open_editor(document, deploy=True):
        (toolrail.deploy if deploy else toolrail.put)(document)
        page.goto(f"{toolrail.builder}/pipelines/{document['slug']}")
        return Editor(page)

    return open_editor
