from concurrent.futures import ThreadPoolExecutor

from runtime.document.shape import write_document
from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, throw, tool, transform
from tests.support.processes import wait_until


def saying(text, slug=None):
    return pipeline(tool("t", transform(text)), slug=slug)


def test_a_draft_comes_back_byte_for_byte(store):
    document = dict(reversed(saying({"z": "\0é", "a": 2**70}).items()))
    created = store.api.put(f"pipelines/{document['slug']}", content=write_document(document))
    fetched = store.api.get(f"pipelines/{document['slug']}/")
    assert created.status_code == 201
    assert (fetched.text, fetched.headers["etag"]) == (write_document(document), created.headers["etag"])
    assert call_tool(f"{store.external}/mcp/{document['slug']}", "t").status_code == 404


def test_a_path_that_the_api_lacks_is_refused_in_json_that_says_where_to_look(toolrail):
    refused = toolrail.api.get("pipeline/shop")
    assert (refused.status_code, "/api/v1/openapi.json" in refused.json()["detail"]) == (404, True)


def test_replacing_a_draft_needs_its_current_etag(store):
    slug = saying("first")["slug"]
    path = f"pipelines/{slug}"
    first = {"If-Match": store.put(saying("first", slug)).headers["etag"]}
    assert store.api.put(path, json=saying("blind", slug)).status_code == 428
    assert store.api.put(path, json=saying("second", slug), headers=first).status_code == 200
    stale = store.api.put(path, json=saying("stale", slug), headers=first)
    assert stale.status_code == 412
    assert "GET it again" in stale.json()["detail"]
    assert store.api.post(f"{path}/deploy", headers=first).status_code == 412
    assert store.draft(slug) == saying("second", slug)


def test_of_many_edits_made_on_one_draft_exactly_one_lands(store):
    slug = saying("")["slug"]
    etag = {"If-Match": store.put(saying("start", slug)).headers["etag"]}
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: store.api.put(f"pipelines/{slug}", json=saying(n, slug), headers=etag), range(8))
        )
        deploys = list(pool.map(lambda _: store.api.post(f"pipelines/{slug}/deploy").json(), range(8)))
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [200] + [412] * 7
    assert store.draft(slug) == saying(statuses.index(200), slug)
    assert sorted((deploy["release"], deploy["created"]) for deploy in deploys) == [(1, False)] * 7 + [(1, True)]


def test_a_refused_document_names_its_path_and_stores_nothing(store):
    document = pipeline(timeoutMs=900_001)
    path = f"pipelines/{document['slug']}"
    refused = store.put(document)
    assert (refused.status_code, refused.json()["problems"][0]["path"]) == (422, "trigger.timeoutMs")
    assert store.api.put(path, content="{").status_code == 400
    assert store.api.put(path, json=pipeline()).status_code == 422
    assert store.api.put(path, json=document | {"trigger": {"documentation": "x" * 6_000_000}}).status_code == 413
    assert store.api.get(path).status_code == 404


def test_a_restore_is_a_new_release_and_keeps_a_draft_with_undeployed_changes(store):
    slug = saying("")["slug"]
    url = store.deploy(saying("one", slug))
    store.deploy(saying("two", slug))
    assert store.api.post(f"pipelines/{slug}/releases/1/restore").json()["release"] == 3
    assert (text_of(call_tool(url, "t")), store.draft(slug)) == ("one", saying("one", slug))

    store.put(saying("unfinished", slug))
    store.api.post(f"pipelines/{slug}/releases/2/restore")
    assert (text_of(call_tool(url, "t")), store.draft(slug)) == ("two", saying("unfinished", slug))
    releases = store.api.get(f"pipelines/{slug}/releases").json()["results"]
    assert [(each["number"], each["restoredFrom"]) for each in releases] == [(4, 2), (3, 1), (2, None), (1, None)]
    assert store.api.get(f"pipelines/{slug}/releases/1").json() == saying("one", slug)
    assert store.api.post(f"pipelines/{slug}/releases/9/restore").status_code == 404


def test_deleting_a_tool_disconnects_its_block_in_the_draft(store):
    document = pipeline(ECHO | {"name": "a.b"})
    url, path = store.deploy(document), f"pipelines/{document['slug']}"
    draft = store.api.delete(f"{path}/tools/a.b").json()
    assert (draft["tools"], draft["disconnected"][0]["flows"]) == ([], ECHO["flows"])
    assert text_of(call_tool(url, "a.b")) == "{}"
    assert store.api.delete(f"{path}/tools/a.b").status_code == 404


def test_a_deleted_pipeline_stops_answering_and_leaves_nothing_to_its_successor(store):
    url = store.deploy(saying("old", "a-reused-slug"))
    listed = store.api.get("pipelines").json()["results"][0]
    assert (listed["slug"], listed["release"], listed["urls"]) == ("a-reused-slug", 1, {"external": url})
    assert store.api.delete("pipelines/a-reused-slug").status_code == 204
    assert call_tool(url, "t").status_code == 404
    store.deploy(saying("new", "a-reused-slug"))
    assert text_of(call_tool(url, "t")) == "new"
    assert store.api.get("pipelines/a-reused-slug/releases").json()["count"] == 1


def test_undo_and_redo_need_the_current_etag_and_spare_what_someone_else_did(store):
    slug, other = saying("")["slug"], store.add_person("editor")
    theirs = {"Authorization": f"Bearer {store.run('token', 'create', other).stdout.strip()}"}
    first, second = (store.put(saying(text, slug)).headers["etag"] for text in ("one", "two"))

    def post(action, etag, who=(), **sent):
        return store.api.post(f"pipelines/{slug}/{action}", headers={"If-Match": etag, **dict(who)}, json=sent or None)

    assert store.api.post(f"pipelines/{slug}/undo").status_code == post("undo", "*").status_code == 428
    assert post("undo", first).status_code == 412
    assert post("undo", second, ofAnyone="perhaps").status_code == 400
    assert post("redo", second).status_code == 409
    assert "is not yours" in post("undo", second, theirs).json()["detail"]
    undone = post("undo", second, theirs, ofAnyone=True)
    assert (undone.json(), undone.headers["etag"]) == (saying("one", slug), first)
    refused = post("redo", first)
    assert (refused.status_code, other in refused.json()["detail"]) == (409, True)
    assert post("redo", first, theirs).json() == store.draft(slug) == saying("two", slug)
    assert post("undo", second).json() == saying("one", slug)
    assert post("undo", first).json()["detail"] == "There is nothing to undo."


def test_the_list_has_the_traffic_of_the_last_day(store):
    document = pipeline(ECHO, tool("fail", throw()))
    url = store.deploy(document)

    def traffic():
        listed = store.api.get("pipelines").json()["results"]
        return next(each["traffic"] for each in listed if each["slug"] == document["slug"])

    assert traffic() == {"calls": 0, "errors": 0, "refused": 0, "medianMs": None, "p95Ms": None}
    for name in ("echo", "echo", "fail"):
        call_tool(url, name)
    counted = wait_until(lambda: (now := traffic())["calls"] == 3 and now)
    assert (counted["errors"], counted["refused"]) == (1, 0)
    assert 0 < counted["medianMs"] <= counted["p95Ms"]


def test_the_api_needs_a_token_and_describes_itself(store):
    for authorization in ("", "Bearer wrong"):
        refused = store.api.get("pipelines", headers={"Authorization": authorization})
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert "/api/v1/pipelines/{slug}/deploy" in store.api.get("openapi.json").json()["paths"]
    assert "Warning [" not in store.log
    assert "Warning: enum" not in store.log
    assert "Error [" not in store.log
