from tests.support.documents import ECHO, pipeline
from tests.support.installation import PASSWORD
from tests.support.web import submit, visitor


def test_a_change_of_role_or_a_removal_applies_to_logins_and_tokens_at_once(store):
    store.run("user", "create", " Zoë ", "--role", "Admin", stdin=f"{PASSWORD}\n".encode())
    token = {"Authorization": f"Bearer {store.run('token', 'create', 'ZOË').stdout.strip()}"}
    with visitor(store, "zoë") as browser:

        def statuses():
            return browser.get("/keys").status_code, store.api.get("keys", headers=token).status_code

        assert statuses() == (200, 200)
        store.api.patch("people/zoë", json={"role": "editor"})
        assert statuses() == (403, 403)
        store.run("user", "remove", "zoë")
        assert statuses() == (302, 401)


def test_the_only_admin_stays_and_a_weak_password_or_a_taken_name_is_refused(store):
    assert "only admin" in store.api.patch("people/admin", json={"role": "viewer"}).text
    assert "only admin" in store.api.delete("people/admin").text
    person = {"username": "new", "password": PASSWORD, "role": "viewer"}
    assert "too common" in store.api.post("people", json=person | {"password": "password"}).text
    assert "already exists" in store.api.post("people", json=person | {"username": "ADMIN"}).text


def test_only_its_owner_or_an_admin_sees_and_revokes_a_token(store):
    username = store.add_person("viewer")
    own = {"Authorization": f"Bearer {store.run('token', 'create', username).stdout.strip()}"}
    [mine] = store.api.get("tokens", headers=own).json()["results"]
    admins = next(each for each in store.api.get("tokens").json()["results"] if each["username"] == "admin")
    assert store.api.delete(f"tokens/{admins['id']}", headers=own).status_code == 404
    with visitor(store, username) as browser:
        assert submit(browser, f"/tokens/{admins['id']}/revoke").status_code == 404
        assert submit(browser, f"/tokens/{mine['id']}/revoke").status_code == 302
    assert store.api.get("tokens", headers=own).status_code == 401


def test_the_audit_says_who_did_what_and_holds_no_value(store):
    document = pipeline(ECHO, apiKey=True)
    slug = document["slug"]
    for name in ("first", "second", "third"):
        store.put(document | {"trigger": {"serverName": name}})
    store.deploy(document)
    store.key_for(document, name=slug)
    store.run("key", "revoke", slug)
    store.api.put("secrets/audited", json={"value": "hush-hush"})
    events = store.api.get("audit")
    assert [(each["actor"], each["action"], each["subject"]) for each in events.json()["results"][:6]] == [
        ("admin", "set secret", "audited"),
        ("command line", "revoked key", slug),
        ("admin", "created key", slug),
        ("admin", "deployed", slug),
        ("admin", "edited draft", slug),
        ("admin", "created pipeline", slug),
    ]
    assert "hush-hush" not in events.text
