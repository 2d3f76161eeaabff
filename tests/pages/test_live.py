"""Who may open the WebSocket."""

import http.client

import pytest

from tests.support.web import visitor


def handshake(installation, headers, path="/live"):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    connection = http.client.HTTPConnection("127.0.0.1", installation.ports["builder"], timeout=30)
    try:
        connection.request("GET", path, headers=upgrade | {"Sec-WebSocket-Key": "A" * 22 + "=="} | headers)
        with connection.getresponse() as response:
            return response.status
    finally:
        connection.close()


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
