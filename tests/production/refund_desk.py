"""A refund flow, the systems that it calls and the people who answer it. An order can be held at any point of it."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import psycopg

from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.durable import approval, ask
from tests.support.processes import wait_until
from tests.support.sql import transaction, write
from tests.support.upstream import web_server
from tests.support.waiting_calls import FORMS, TASKS, Rounds, accept, text_in

PAID, UNKNOWN = "paid", "unknown"
IN_THE_DATABASE = ["second table", "commit"]
POINTS = ["read", "ask", "notify", "approval", "pay", *IN_THE_DATABASE]

# Neither table has a key, so a step that ran twice leaves two rows. A trigger waits for whoever holds its order's lock.
_SHOP = """
CREATE TABLE refunds (order_id int);
CREATE TABLE ledger (order_id int);
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared(NEW.order_id, TG_ARGV[0]::int); RETURN NEW; END';
CREATE TRIGGER second_table BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION hold(0);
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold(1);
"""
_WAITER = """
SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND NOT granted AND classid = %s AND objid = %s AND datname = current_database()
"""
_RETRY_SECONDS = 0.2


class AdvisoryLock:
    def __init__(self, database_url, *key):
        self._connection, self._key = psycopg.connect(database_url, autocommit=True), key
        self._connection.execute("SELECT pg_advisory_lock(%s::int, %s::int)", key)

    def waiter(self):
        """The port that a connection which waits for it comes from."""
        return next((port for (port,) in self._connection.execute(_WAITER, self._key)), None)

    def release(self):
        self._connection.close()


class Order:
    def __init__(self, number, held_at):
        self.number, self.held_at = number, held_at
        self.events = []  # the points that it has come to, and "approved"
        self.replies = []  # all that its agent was told
        self.is_held, self.is_released = threading.Event(), threading.Event()
        self.port = None  # of the connection whose request is held
        self.lock = self.approval_id = self.run_id = self.calling = None

    def __repr__(self):
        return f"<order {self.number}, held at {self.held_at}: {self.events}, last told {self.replies[-1:]}>"

    def come_to(self, point, port=None):
        self.events.append(point)
        if point == self.held_at and not self.is_held.is_set():
            self.port = port
            self.is_held.set()
            self.is_released.wait()

    @property
    def writes(self):
        return [each for each in self.events if each in ("notify", "pay")]

    def wait_until_held(self):
        if self.lock:
            self.port = wait_until(self.lock.waiter, 60)
        else:
            assert self.is_held.wait(60), self

    def release(self):
        self.is_released.set()
        if self.lock:
            self.lock.release()

    @property
    def outcome(self):
        """Waits for it. PAID, UNKNOWN, or the text of any other result."""
        wait_until(self.calling.done, 90)
        text = text_in(self.calling.result())
        return UNKNOWN if "The outcome is unknown" in text else text


class Desk:
    """`site` has the builder's API, and `gateway` is where agents call. Its tools `refund` and `watched` are alike."""

    def __init__(self, site, gateway, shop_url, systems, pool):
        self.site, self.orders, self.is_closed = site, {}, False
        self._shop_url, self._pool, self._numbers = shop_url, pool, itertools.count(1)
        with psycopg.connect(shop_url) as shop:
            shop.execute(_SHOP)
        for point in ("read", "notify", "pay"):
            systems.pages[f"/{point}"] = lambda request, point=point: self._receive(point, request)
        site.api.put("secrets/DB", json={"value": shop_url}).raise_for_status()
        self.manager = site.add_person("member")
        self.document = _document(systems.url, ["admin", self.manager])
        self.slug = self.document["slug"]
        self.url = f"{gateway}/mcp/{self.slug}"
        site.deploy(self.document)
        # The admin approves, so must not be the key's maker.
        self.key = site.run("key", "create", self.slug, f"--pipeline={self.slug}").stdout.strip()

    def new_order(self, held_at=None):
        number = next(self._numbers)
        order = self.orders[number] = Order(number, held_at)
        if held_at in IN_THE_DATABASE:
            order.lock = AdvisoryLock(self._shop_url, number, IN_THE_DATABASE.index(held_at))
        return order

    def refund(self, held_at=None, name="refund", order=None):
        order = order or self.new_order(held_at)
        order.calling = self._pool.submit(self._call_until_answered, order, name)
        return order

    def held(self, points):
        """An order for each point, once all of them stand there."""
        orders = [self.refund(point) for point in points]
        for order in orders:
            order.wait_until_held()
        return orders

    @contextmanager
    def under_load(self, agents):
        """Each agent refunds one order after another."""
        finished = threading.Event()

        def keep_refunding():
            while not finished.is_set() and not self.is_closed:
                self.refund().calling.result()

        refunding = [self._pool.submit(keep_refunding) for _ in range(agents)]
        try:
            yield
        finally:
            finished.set()
        for each in refunding:
            each.result(90)

    def check(self, may_be_unknown=False):
        """Of every order since the last check. Returns their outcomes."""
        outcomes = {order: order.outcome for order in list(self.orders.values()) if order.calling}
        for order in outcomes:
            order.calling = None
        with psycopg.connect(self._shop_url) as shop:
            both = "SELECT ARRAY(SELECT order_id FROM refunds), ARRAY(SELECT order_id FROM ledger)"
            refunds, ledger = shop.execute(both).fetchone()
        assert sorted(refunds) == sorted(ledger) == sorted(set(ledger))
        whole = ["read", "notify", "approved", "pay"]
        for order, outcome in outcomes.items():
            # Only a read that had not finished is made again, so it comes before the question.
            assert "read" not in order.events[order.events.index("ask") :], order
            effects = ["read", *(each for each in order.events if each in whole[1:])]
            assert effects == whole[: len(effects)], order
            if outcome == PAID:
                assert (effects, order.number in ledger) == (whole, True), order
            else:
                assert (outcome, may_be_unknown) == (UNKNOWN, True), order
                assert effects == whole or order.number not in ledger, order
        return list(outcomes.values())

    def status_of(self, order):
        return self.site.api.get(f"runs/{order.run_id}").json()["status"]

    def _call_until_answered(self, order, name):
        """As an agent would: whatever goes wrong on the way, it repeats its call. Every other one takes tasks."""
        client, reply = Rounds(self.url, FORMS | TASKS if order.number % 2 else FORMS, self.key), {}
        while not self.is_closed:
            try:
                reply = self._next_request(client, order, name, reply)
            except (httpx2.HTTPError, json.JSONDecodeError, IndexError) as error:
                reply = {"message": repr(error)}
            order.replies.append(reply := reply.get("result") or reply)
            if "content" in reply and not _is_no_answer(reply):
                return reply
        return None

    def _next_request(self, client, order, name, last):
        if "requestState" in last:
            order.come_to("ask")
            return client.answer(last, {"sure": accept()}, name, order=order.number)
        if last:
            time.sleep(_RETRY_SECONDS)
        if "inputRequests" in last:
            order.come_to("ask")
            client.send("tasks/update", taskId=last["taskId"], inputResponses={"sure": accept()})
        if "taskId" in last:
            return client.send("tasks/get", taskId=last["taskId"])
        return client.call(name, order=order.number)

    def _receive(self, point, request):
        order = self.orders[int(request.path.partition("?order=")[2])]
        if point == "notify":
            order.approval_id = json.loads(request.body)["url"].rpartition("/")[2]
        order.come_to(point, request.peer[1])
        if point == "notify":
            self._pool.submit(self._approve, order)
        return {}

    def _approve(self, order):
        path = f"approvals/{order.approval_id}"
        if order.held_at == "approval":
            order.run_id = self.site.api.get(path).json()["runId"]
            wait_until(lambda: self.status_of(order) == "waiting")
        order.come_to("approval")
        order.events.append("approved")
        while not self.is_closed:
            with suppress(httpx2.HTTPError):
                if not self.site.api.post(f"{path}/approve").is_server_error:
                    return
            time.sleep(_RETRY_SECONDS)


def _is_no_answer(result):
    said = text_in(result)
    return any(
        words in said for words in ("cannot be reached", "rotated", "could not store", "first answer", '"waiting"')
    )


def _document(url, approvers):
    def request(point, method, **settings):
        return step("http", point, method=method, url=f"{url}/{point}?order={{{{ args.order }}}}", **settings)

    inserts = [write(f"INSERT INTO {each} VALUES (:n)", {"n": "{{ args.order }}"}) for each in ("refunds", "ledger")]
    steps = [
        request("read", "GET"),
        ask("sure"),
        approval("agreed", [request("notify", "POST", json={"url": "{{ message.url }}"})], approvers=approvers),
        request("pay", "POST"),
        transaction(*inserts),
        transform(PAID),
    ]
    keys = {"inputSchema": schema("order", order="integer"), "idempotencyKey": "args.order", "timeoutMs": 120_000}
    tools = [tool(name, *steps, **keys) for name in ("refund", "watched")]
    return pipeline(*tools, tool("plain", transform("here")), apiKey=True, rateLimitPerMinute=1_000_000)


@contextmanager
def open_desk(site, gateway, shop_url):
    with ExitStack() as stack:
        systems, pool = stack.enter_context(web_server()), ThreadPoolExecutor(200)
        desk = Desk(site, gateway, shop_url, systems, pool)
        try:
            yield desk
        finally:
            desk.is_closed = True
            for order in list(desk.orders.values()):
                order.release()
            pool.shutdown(wait=False)
