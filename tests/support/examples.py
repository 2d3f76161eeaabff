"""The shipped examples that call the sample services."""

import json
import re
from contextlib import contextmanager

from mcp.types import ElicitResult

from builder.sample_services.running import SampleServices
from tests.support.history import wait_for_runs
from tests.support.installation import PASSWORD, ROOT, plain_client
from tests.support.portal import post_form
from tests.support.processes import stop, wait_until


def example(name):
    return json.loads((ROOT / "examples" / f"{name}.json").read_text())


@contextmanager
def samples_command(toolrail):
    """Yields the process, and a browser at its page."""
    output = toolrail.folder / "samples.log"
    process = toolrail.launch(output, "samples")
    try:
        wait_until(lambda: "Pipelines page" in output.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, output.read_text()
        with plain_client(base_url=re.search(r"http://\S+", output.read_text())[0]) as browser:
            yield process, browser
    finally:
        if process.poll() is None:
            stop(process)


@contextmanager
def samples_in_process(toolrail):
    """As `toolrail samples`, but a test can look inside the services. It leaves their connections behind."""
    with (samples := SampleServices()).running():
        for name, settings in samples.connections().items():
            toolrail.api.put(f"connections/{name}", json=settings).raise_for_status()
        for address in samples.addresses:
            toolrail.api.put(f"egress/{address}").raise_for_status()
        yield samples


def add_manager(toolrail):
    person = {"username": "manager", "password": PASSWORD, "role": "member", "groups": ["managers"]}
    toolrail.api.post("people", json=person).raise_for_status()


def confirms(question):
    return ElicitResult(action="accept", content={})


def mailed_links(inbox_html, text=""):
    """Those to approvals, newest first, in the messages that have that text."""
    messages = [each for each in inbox_html.split("<h3>") if text in each]
    return re.findall(r'href="(\S+/auth/approvals/\S+?)"', "".join(messages))


def link_sample_account(person, refusal, account):
    """Follows the link at the end of a call's `refusal`, as a logged-in `portal_visitor`."""
    assert refusal.startswith("account_not_linked: "), refusal
    authorize_url = post_form(person, refusal.split()[-1]).headers["location"]
    with plain_client() as browser:
        back = browser.post(authorize_url, data={"account": account}).headers["location"]
    assert person.get(back).status_code == 302


def everything_shown(installation, document, runs):
    """The pipeline's export, at least that many runs in full, the audit trail and the log, as one text."""
    history = wait_for_runs(installation, document, runs)
    export = installation.run("export", document["slug"]).stdout
    return json.dumps(history) + export + installation.api.get("audit").raise_for_status().text + installation.log
