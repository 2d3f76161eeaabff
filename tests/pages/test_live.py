"""Who may open the WebSocket, and for how long."""

import http.client
import json
from contextlib import contextmanager

import pytest

from tests.support.documents import pipeline
from tests.support.web import submit, visitor


@contextmanager
def upgrading(installation, headers, path):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    connection = http.client.HTTPConnection("127.0.0.1", installation.ports["builder"], timeout=30)
    try:
        connection.request("GET", path, headers=upgrade | {"Sec-WebSocket-Key": "A" * 22 + "=="} | headers)
        with connection.getresponse() as response:
            yield response
    finally:
        connection.close()


def handshake(installation, headers, path="/live"):
    with upgrading(installation, headers, path) as response:
        return response.status


def next_frame(response):
    """A short message's JSON, or the code with which the socket is closed."""
    kind, length = response.fp.read(2)
    payload = response.fp.read(length)
    if kind == 0x89:  # a ping
        return next_frame(response)
    return int.from_bytes(payload[:2]) if kind == 0x88 else json.loads(payload)


@pytest.fixture(scope="module")
def login(toolrail):
    with visitor(toolrail, toolrail.add_person("viewer")) as browser:
        return {"Cookie": f"toolrail_session={browser.cookies['toolrail_session']}"}


def test_a_viewer_on_our_own_page_is_let_in(toolrail, login):
    assert handshake(toolrail, login | {"Origin": toolrail.builder}) == 101


def test_nobody_else_is(toolrail, login):
    assert handshake(toolrail, {"Origin": toolrail.builder}) == 403
    assert handshake(toolrail, login) == 403
    assert handshake(toolrail, login | {"Origin": toolrail.external}) == 403
    assert handshake(toolrail, login | {"Origin": "http://rebound.example", "Host": "rebound.example"}) == 403
    assert handshake(toolrail, login | {"Origin": toolrail.builder}, "/elsewhere") == 403


@pytest.mark.parametrize("ending", ["removed", "logged out", "demoted", "given a new password"])
def test_a_socket_is_closed_in_place_of_its_next_notice_once_its_login_has_ended(toolrail, ending):
    username, document = toolrail.add_person("editor"), pipeline()
    person = f"people/{username}"
    with visitor(toolrail, username) as browser:
        headers = {"Cookie": f"toolrail_session={browser.cookies['toolrail_session']}", "Origin": toolrail.builder}
        with upgrading(toolrail, headers, f"/live?pipeline={document['slug']}") as socket:
            toolrail.put(document)
            assert next_frame(socket) == {"changed": ["draft"]}
            {
                "removed": lambda: toolrail.api.delete(person),
                "logged out": lambda: submit(browser, "/logout"),
                "demoted": lambda: toolrail.api.patch(person, json={"role": "viewer"}),
                "given a new password": lambda: toolrail.api.patch(person, json={"password": "another long one"}),
            }[ending]()
            toolrail.api.delete(f"pipelines/{document['slug']}")
            assert next_frame(socket) == 4401
