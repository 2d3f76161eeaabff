"""Replicas of the run keeper in one process, over a real database. Import it only once Django is set up."""

import asyncio
import time
import uuid
from dataclasses import replace
from pathlib import Path

from django.db import connection

from builder.host.environment import environment
from builder.host.services import get_services
from builder.pipelines.backups import pause_if_restored
from builder.portal.directory import StoredDirectory
from builder.releases import deploying
from runtime.access.caller import Caller
from runtime.durable.runs import NewRun, Owner
from runtime.gateway.capacity import Capacity
from runtime.gateway.shutdown import Shutdown
from runtime.history.entry import Origin
from runtime.steps.waiting import Answer
from runtime.store.durable import questions
from runtime.store.durable.keeper import RunKeeper
from runtime.store.models import Pipeline, Project, Run, Tally
from tests.support.documents import pipeline, tool
from tests.support.processes import wait_until

URLS = {"external": "https://toolrail.test", "internal": "https://inside.toolrail.test"}
SECONDS = 30


async def db(function, *arguments, **options):
    def run():
        try:
            return function(*arguments, **options)
        finally:
            connection.close()

    return await asyncio.to_thread(run)


async def until(condition):
    """`condition` may query the database."""
    return await db(wait_until, condition, SECONDS)


class Server:
    """A deployed pipeline with one tool, `t`."""

    def __init__(self):
        self.slug = f"s-{uuid.uuid4().hex[:8]}"

    async def deploy(self, *steps, trigger=None, **keys):
        document = pipeline(tool("t", *steps, **keys), slug=self.slug, **trigger or {})
        await db(lambda: deploying.apply(Project.objects.get(pk=1), document, "admin"))
        await db(get_services().catalog.refresh)
        self.row = await db(Pipeline.objects.get, slug=self.slug)
        return self

    def call(self, arguments=None, key=None, caller=None):
        snapshot, caller = get_services().catalog.snapshot, caller or Caller()
        release = snapshot.releases[self.slug]
        origin = Origin(1, self.slug, release.number, "external", "203.0.113.5", "a client", "2026-07-28")
        settings = replace(snapshot.environment_of(1), caller=caller)
        operation = release.server.operations.tools.match("t")
        owner = Owner(release.pipeline_id, caller.id)
        return NewRun(operation, "t", arguments or {}, settings, owner, release.id, origin, True, key)

    @property
    def owner(self):
        return Owner(self.row.pk, Caller().id)

    def statuses(self):
        return list(Run.objects.filter(slug=self.slug).order_by("pk").values_list("status", flat=True))

    def counted(self):
        rows = Tally.objects.filter(slug=self.slug, span=86_400).values_list("status", "calls")
        return sorted(status for status, calls in rows for _ in range(calls))


class Replica(RunKeeper):
    def __init__(self, slots=1000, takeover_seconds=1, has_queue=False, advances=True):
        catalog = get_services().catalog
        self.capacity, self.shutdown = Capacity(slots), Shutdown(catalog, 0)
        # A folder each, as on machines of their own.
        folder = Path(environment().data_dir, uuid.uuid4().hex)
        super().__init__(
            catalog, StoredDirectory(), self.capacity, self.shutdown, URLS, folder, takeover_seconds, pause_if_restored
        )
        if advances:
            self.advance_runs()
            if not has_queue:  # A process can have only one.
                self._scheduler._queue.launch = lambda: None
            self._scheduler.activate()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.shutdown.is_stopping = True
        await self.stop()

    def freeze(self):
        """Stops its heartbeat and its sweeps. Its stretches are left as they are."""
        for task in self._scheduler._loops:
            task.cancel()

    async def reaches(self, view, *statuses):
        ends_at = time.monotonic() + SECONDS
        while view.status not in statuses:
            assert time.monotonic() < ends_at, view
            assert view.result is None, view
            view = await self.changed(view, SECONDS)
        return view

    async def waiting(self, call):
        return await self.reaches(await self.start(call), "waiting")

    async def ended(self, view):
        return await self.reaches(view, "finished", "cancelled")

    async def text(self, view):
        return (await self.ended(view)).result.content[0]["text"]


async def approve(view, by="boss", outcome="accepted"):
    await db(questions.decide, view.questions[0].id, Answer(outcome, by=by))
