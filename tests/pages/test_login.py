import pytest

from tests.support.installation import PASSWORD
from tests.support.web import submit, visitor


def test_a_username_may_be_typed_in_any_case_but_the_password_may_not(store):
    with visitor(store) as client:
        assert client.get("/").headers["location"] == "/login?next=/"
        assert submit(client, "/login", username="admin", password=PASSWORD.upper()).status_code == 200
        assert submit(client, "/login", username=" Admin ", password=PASSWORD).status_code == 302
        assert client.get("/").status_code == 200


def test_a_post_without_the_csrf_token_is_refused(toolrail):
    with visitor(toolrail, "admin") as client:
        assert client.post("/pipelines", data={"name": "forged"}).status_code == 403
        assert client.get("/api/v1/pipelines").status_code == 401


@pytest.mark.parametrize("path", ["/login", "/nothing", "/static/js/page.js"])
def test_every_response_forbids_inline_and_foreign_code(toolrail, path):
    with visitor(toolrail) as client:
        policy = client.get(path).headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy


def test_static_files_are_cached_and_nothing_beside_them_is_served(toolrail):
    with visitor(toolrail) as client:
        script = client.get("/static/js/page.js")
        assert "javascript" in script.headers["content-type"]
        assert script.headers["cache-control"] == "max-age=60, public"
        assert client.get("/static/js/page.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
        assert client.post("/static/js/page.js").status_code == 405
        for name in ("missing.js", "js", "%2e%2e/manage.py", "%00"):
            assert client.get(f"/static/{name}").status_code == 404


def test_a_pipelines_name_becomes_its_slug_once(store):
    with visitor(store, "admin") as client:
        assert submit(client, "/pipelines", name="  Café  Straße! ").headers["location"] == "/pipelines/cafe-strasse"
        assert "already a pipeline" in submit(client, "/pipelines", name="CAFE strasse").text
        assert "needs a letter" in submit(client, "/pipelines", name="???").text


@pytest.mark.parametrize(
    ("path", "came_from", "wanted"),
    [
        ("/secrets/set", "/secrets?variable=a", "/secrets"),
        ("/secrets/set", "/secrets/set", "/secrets"),
        ("/keys/revoke", None, "/keys"),
        ("/variables/set", None, "/"),
        ("/logout", None, "/"),
    ],
)
def test_logging_in_after_a_post_on_an_ended_session_leads_to_a_page(toolrail, path, came_from, wanted):
    with visitor(toolrail) as client:
        client.follow_redirects = True
        client.headers.update({"Referer": toolrail.builder + came_from} if came_from else {})
        login = submit(client, path)
        assert ("that was not done" in login.text) == (path != "/logout")
        page = submit(client, "/login", username="admin", password=PASSWORD, next=login.url.params["next"])
        assert (page.status_code, page.url.path) == (200, wanted)
