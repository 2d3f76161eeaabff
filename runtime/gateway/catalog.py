"""Everything that a call needs, held in memory. The store fills it; the gateways read it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from runtime.access.keys import KnownKey
from runtime.access.sign_in import SignIns
from runtime.document import limits
from runtime.document.model import Trigger
from runtime.engine.run_environment import RunEnvironment
from runtime.gateway.mcp_server import McpServer
from runtime.steps.approval import Approval


@dataclass(frozen=True)
class LiveRelease:
    id: int
    number: int
    pipeline_id: int
    project_id: int
    trigger: Trigger
    server: McpServer | None  # None if the release does not compile here, as when a step's package is missing

    @property
    def max_request_bytes(self) -> int:
        return int(self.trigger.max_request_mb * limits.MEGABYTE)

    @property
    def needs_portal(self) -> bool:
        """Whether anyone has a use for the pages under /auth/. An Ask is shown there only with Sign-in."""
        return self.server is not None and (self.trigger.sign_in or self.has_approvals)

    @cached_property
    def has_approvals(self) -> bool:
        if self.server is None:
            return False
        plan = self.server.plan
        blocks = (plan.default_route, *(tool.block for tool in plan.tools))
        reached = (plan.lookahead.steps_from(block.flows, skips_disabled=True) for block in blocks if block.may_wait)
        return any(isinstance(step.type, Approval) for steps in reached for step in steps)

    def is_on(self, gateway: str) -> bool:
        return self.trigger.external_api if gateway == "external" else self.trigger.internal_api


@dataclass(frozen=True)
class Snapshot:
    releases: Mapping[str, LiveRelease]  # by slug
    keys: Mapping[str, KnownKey]  # by digest
    environments: Mapping[int, RunEnvironment]  # by project id
    blank: RunEnvironment  # has the signing key, and no project's values or pipelines
    paused: frozenset[str] = frozenset()  # slugs
    sign_ins: SignIns = field(default_factory=SignIns.of_nobody)
    # Whether a run of an earlier release may have a question for the portal. Only then does that ask the database.
    may_have_questions: bool = False

    def environment_of(self, project_id: int) -> RunEnvironment:
        """A project that is newer than the snapshot has nothing yet."""
        return self.environments.get(project_id, self.blank)


class Catalog(ABC):
    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None
        self.may_be_watched = True
        self._watchers: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    @abstractmethod
    async def ready(self) -> Snapshot:
        """The current snapshot, once there is one."""

    @abstractmethod
    def note_use(self, key: KnownKey) -> None: ...

    def portal_releases(self, gateway: str) -> dict[str, LiveRelease]:
        """Those on that gateway that need the pages under /auth/, by slug."""
        releases = self.snapshot.releases if self.snapshot else {}
        return {slug: release for slug, release in releases.items() if release.needs_portal and release.is_on(gateway)}

    def replace(self, snapshot: Snapshot) -> None:
        """Safe from any thread. Requests under way keep the snapshot that they began with."""
        self.snapshot = snapshot
        self._wake_watchers()

    def end_watches(self) -> None:
        self.may_be_watched = False
        self._wake_watchers()

    def _wake_watchers(self) -> None:
        for changed, loop in self._watchers.copy().items():
            loop.call_soon_threadsafe(changed.set)

    @contextmanager
    def watch(self) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[changed] = asyncio.get_running_loop()
        try:
            yield changed
        finally:
            del self._watchers[changed]
