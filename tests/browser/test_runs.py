from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.clients import LEGACY, call_tool
from tests.support.documents import container, pipeline, step, throw, tool, transform
from tests.support.editor import follow, log_in
from tests.support.installation import Installation
from tests.support.page_requests import intercept, wait_with

MARKUP = "<img src=x onerror=alert(1)>"
ANYTHING = {"type": "object"}
# Well within the page's fallback poll, so that only the WebSocket can have brought the news.
SOONER_THAN_THE_POLL_MS = 10_000


def test_a_call_appears_by_itself_and_is_found_read_and_charted(page, toolrail):
    each = [transform("{{ item }}", "copy"), throw("too_big", "check", when="item > 1")]
    tools = [
        tool("greet", step("log", text="{{ args.name }}"), transform("Hi {{ args.name }}"), inputSchema=ANYTHING),
        tool("count", container("forEach", "all", {"items": "[1, 2]"}, each=each)),
    ]
    document = pipeline(*tools)
    url = toolrail.deploy(document)
    page.goto(f"{toolrail.builder}/pipelines/{document['slug']}")
    follow(page.get_by_role("link", name="Runs", exact=True))
    expect(page.get_by_text("Nothing has been called yet.")).to_be_visible()

    rows = page.locator(".runs tbody tr")
    call_tool(url, "greet", {"name": f"Zoë {MARKUP}"}, LEGACY, {"user-agent": MARKUP})
    call_tool(url, "count")
    expect(rows).to_have_count(2, timeout=SOONER_THAN_THE_POLL_MS)
    page.get_by_label("Status").select_option("error")
    expect(rows).to_have_count(1)
    page.reload()
    follow(rows.get_by_role("link"))
    steps = page.locator(".waterfall .who")
    expect(steps).to_have_text(["all", "copyitem 1", "checkitem 1", "copyitem 2", "checkitem 2"])
    steps.nth(3).click()
    expect(page.locator("details[open] pre")).to_have_text(["2", "2"])

    follow(page.get_by_role("link", name="Runs", exact=True))
    page.get_by_label("Search").fill("zoe")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(MARKUP)
    follow(rows.get_by_role("link"))
    expect(page.locator(".logs")).to_contain_text(MARKUP)
    expect(page.locator(".sheet img")).to_have_count(0)

    follow(page.get_by_role("link", name="Runs", exact=True))
    follow(page.get_by_role("link", name="Charts"))
    expect(page.get_by_role("region", name="All tools").locator("dd").first).to_have_text("2")
    expect(page.get_by_role("region", name="count").locator("rect.error")).to_have_count(1)
    expect(page.get_by_role("region", name="greet").locator("rect.error")).to_have_count(0)
    follow(page.get_by_role("link", name="Canvas"))
    expect(page.get_by_role("region", name="greet", exact=True)).to_contain_text("1 call today")


def test_a_running_call_on_another_process_is_followed_to_its_end(new_page, postgres, redis_url, tmp_path):
    shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_url, "TOOLRAIL_SECRET_KEY": "k" * 50}
    builder, runtime = Installation(tmp_path, **shared), Installation(tmp_path, **shared)
    document = pipeline(tool("slow", transform("early", "first"), step("wait", ms=6000)))
    with builder.serving_with_admin("--role", "builder"), ThreadPoolExecutor() as pool:
        builder.deploy(document)
        with runtime.serving("--role", "runtime"):
            page = log_in(new_page(), builder)
            follow(page.get_by_role("link", name="All runs"))
            pool.submit(call_tool, f"{runtime.external}/mcp/{document['slug']}", "slow")
            follow(page.locator(".runs tr", has_text="running").get_by_role("link"), timeout=SOONER_THAN_THE_POLL_MS)
            page.locator(".waterfall .who").first.click()
            expect(page.locator(".run-head .pill")).to_have_text("ok", timeout=SOONER_THAN_THE_POLL_MS)
            expect(page.locator("details[open]")).to_contain_text("early")


def test_a_call_that_ends_while_the_list_is_being_fetched_appears_too(page, toolrail):
    document = pipeline(tool("t", transform(1)))
    url, held, notices = toolrail.deploy(document), [], []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: notices.append(frame)))

    def hold_the_first_refresh(route):
        if held or route.request.headers.get("toolrail-part") != "list":
            return route.continue_()
        return held.append((route, route.fetch()))

    page.route("**/runs", hold_the_first_refresh)
    page.goto(f"{toolrail.builder}/pipelines/{document['slug']}/runs")
    wait_with(page, lambda: held)
    call_tool(url, "t")
    wait_with(page, lambda: any("runs" in notice for notice in notices))
    [(route, without_the_call)] = held
    route.fulfill(response=without_the_call)
    expect(page.locator(".runs tbody tr")).to_have_count(1, timeout=SOONER_THAN_THE_POLL_MS)


def test_word_of_a_database_outage_goes_when_the_database_answers_again(page, edit, toolrail):
    under_way = set()
    page.on("request", lambda request: under_way.add(request))
    page.on("requestfinished", lambda request: under_way.discard(request))
    page.on("requestfailed", lambda request: under_way.discard(request))
    page.on("framenavigated", lambda frame: under_way.clear())
    editor = edit(document := pipeline(tool("t", transform(1))))

    def return_to_the_tab():
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def refresh_the_list():
        page.locator("#follow").dispatch_event("change")

    def outage_ends(fail, ask_again):
        intercept(page, "**/pipelines/**", lambda route: route.fulfill(status=503))
        # A late reply to a request from before the outage would announce its end.
        wait_with(page, lambda: not under_way)
        fail()
        expect(editor.toast).to_contain_text("cannot use its database")
        page.unroute("**/pipelines/**")
        ask_again()
        expect(editor.toast).to_have_text("Toolrail can use its database again.")

    outage_ends(page.get_by_role("button", name="Save", exact=True).click, return_to_the_tab)
    page.goto(f"{toolrail.builder}/pipelines/{document['slug']}/runs")
    outage_ends(refresh_the_list, refresh_the_list)
