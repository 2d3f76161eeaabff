import json
import uuid

from playwright.sync_api import expect

from tests.support.editor import follow
from tests.support.openapi import api


def test_operations_are_searched_ticked_and_imported_with_their_secret(page, toolrail):
    slug = f"shop-{uuid.uuid4().hex[:8]}"
    paths = {f"/things/{n}": {"get": {"operationId": f"thing{n}", "tags": ["things"]}} for n in range(40)}
    paths["/orders"] = {"post": {"summary": "<b>Créer</b> an order", "security": [{"auth": []}]}, "trace": {}}
    schemes = {"securitySchemes": {"auth": {"type": "http", "scheme": "bearer"}}}
    description = json.dumps(api(paths, info={"title": slug}, servers=[], components=schemes))

    follow(page.get_by_role("link", name="From OpenAPI"))
    page.get_by_role("radio", name="Paste").check()
    page.get_by_label("The description's text").fill("name: not a description")
    page.get_by_role("button", name="List operations").click()
    expect(page.get_by_role("alert")).to_contain_text("This is not an OpenAPI description")
    page.get_by_role("radio", name="File").check()
    page.get_by_label("The description's file").set_input_files(
        {"name": "shop.json", "mimeType": "text/plain", "buffer": description.encode()}
    )

    expect(page.get_by_role("list", name="Skipped")).to_contain_text("TRACE /orders: The HTTP step cannot send TRACE.")
    rows = page.get_by_role("group", name="Operations").get_by_role("checkbox")
    page.get_by_label("Search operations").fill("THING3")
    expect(rows).to_have_count(11)
    page.get_by_label("All that match").check()
    expect(page.get_by_label("Value")).to_be_hidden()
    page.get_by_label("Search operations").fill("<b>creer post")
    rows.check()
    page.get_by_label("Value").fill("sk-0123456789")
    page.get_by_label("Base URL").fill("shop.test")
    page.get_by_role("button", name="Import 12 tools").click()
    expect(page.get_by_role("alert")).to_contain_text("A base URL starts with http")
    page.get_by_label("Base URL").fill("https://shop.test/v1")
    page.get_by_role("button", name="Import 12 tools").click()

    expect(page.get_by_text("Imported 12 tools into the draft. Save deploys them.")).to_be_visible()
    draft = toolrail.draft(slug)
    assert draft["trigger"] == {"serverName": slug, "portableSchemas": True, "apiKey": True}
    assert draft["tools"][-1]["flows"]["onProcess"][0]["with"]["url"] == "https://shop.test/v1/orders"
    assert toolrail.api.post(f"pipelines/{slug}/deploy").is_success

    page.goto(f"{toolrail.builder}/import/openapi?into={slug}")
    page.get_by_role("radio", name="Paste").check()
    page.get_by_label("The description's text").fill(json.dumps(api({"/more": {"get": {"operationId": "thing3"}}})))
    page.get_by_role("button", name="List operations").click()
    page.get_by_label("Send the API a bearer token").check()
    page.get_by_role("button", name="Import 1 tool").click()
    secret = f"{slug.upper().replace('-', '_')}_BEARER_TOKEN"
    expect(page.get_by_text(f"Imported 1 tool into the draft. Once an admin has set {secret}")).to_be_visible()
    assert toolrail.draft(slug)["tools"][-1]["name"] == "thing3_2"
