"""The services that a process's gateways and pages share: how they are built, started and stopped."""

import gc
import resource
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from builder.cli import OBJECTS_PER_COLLECTION
from builder.host import span_export
from builder.host.environment import Environment, Listener, environment
from builder.pipelines.backups import pause_if_restored
from builder.portal.application import PortalApplication
from builder.portal.directory import StoredDirectory
from runtime.access.key_sets import KeySets
from runtime.gateway.admission import AdmissionPolicy
from runtime.gateway.app import Gateway
from runtime.gateway.cancellations import Cancellations
from runtime.gateway.capacity import Capacity
from runtime.gateway.loopback import LoopbackGateway
from runtime.gateway.rate_limits import RateLimits
from runtime.gateway.refusals import Refusal
from runtime.gateway.shared_counts import SharedCounts
from runtime.gateway.shutdown import Shutdown
from runtime.outbound.client import GuardedClient
from runtime.outbound.outside import Outside
from runtime.store.cancel_relay import CancelRelay
from runtime.store.durable.keeper import RunKeeper
from runtime.store.history import History
from runtime.store.linked_accounts import StoredAccounts
from runtime.store.live import LiveCatalog
from runtime.store.presence import Presence
from runtime.store.retention import Retention
from runtime.store.subscriptions import StoredSubscriptions
from runtime.store.value_threads import ValueThreads

_MOST_FILES = 65_536


@dataclass(frozen=True)
class Services:
    outside: Outside
    linked_accounts: StoredAccounts
    catalog: LiveCatalog
    history: History
    shutdown: Shutdown
    external: Gateway
    internal: Gateway
    presence: Presence
    cancellations: Cancellations
    cancel_relay: CancelRelay
    shared_counts: SharedCounts | None
    durable_runs: RunKeeper

    def start(self, gateway: Listener | None) -> None:
        """Call on the event loop, with a gateway's listener if this process serves one. A second call does nothing."""
        self.history.start()
        if gateway and not self.presence.has_started:
            self.catalog.start()
            self.presence.start(gateway.port)
            self.durable_runs.advance_runs()
            self.cancel_relay.start(self.cancellations.apply)
            if self.shared_counts:
                self.shared_counts.start()

    def current_outside(self) -> Outside:
        """For a page's own request to another system. A builder that serves no gateway follows no changes by itself."""
        self.catalog.refresh_allowed_addresses()
        return self.outside

    async def warm_up(self) -> None:
        _raise_open_file_limit()
        # What is loaded by now lives for ever. Scanning it again would add to every collection's pause.
        gc.freeze()
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        if self.presence.has_started:
            with suppress(Refusal):  # Readiness says so until the releases are loaded.
                await self.catalog.ready()

    async def stop(self) -> None:
        await self.durable_runs.stop()
        await self.linked_accounts.finish()
        self.history.stop()
        await self.presence.leave()
        span_export.flush()


def build_services(settings: Environment) -> Services:
    """Connects to nothing and starts no task: `Services.start` does that."""
    outside = Outside(GuardedClient(settings.reach.policy, proxy=settings.egress_proxy), settings.external.url)
    gateway_urls, directory = {"external": settings.external.url, "internal": settings.internal.url}, StoredDirectory()
    linked_accounts = StoredAccounts(gateway_urls)
    outside.linked_accounts = linked_accounts
    outside.stored_values = ValueThreads()
    catalog = LiveCatalog(settings.external.url, outside, directory)
    history = History(Retention(settings.history_days, int(settings.history_gigabytes * 1024**3)))
    shutdown = Shutdown(catalog, settings.stop_grace_seconds)
    key_sets, capacity = KeySets(outside.http), Capacity(settings.max_calls)
    shared_counts = SharedCounts(settings.redis_url) if settings.redis_url else None
    cancel_relay = CancelRelay()
    cancellations = Cancellations(cancel_relay.send)
    subscriptions = StoredSubscriptions()
    urls = gateway_urls | {"builder": settings.builder.url}
    heartbeats = settings.data_dir / "workers", settings.takeover_seconds
    durable_runs = RunKeeper(catalog, directory, capacity, shutdown, urls, *heartbeats, pause_if_restored)

    rate_limits = RateLimits(shared_counts)
    portal = PortalApplication(rate_limits)

    kept = cancellations, subscriptions, durable_runs
    common = rate_limits, history, capacity, shutdown, *kept, settings.trusted_proxies, portal
    external = Gateway(AdmissionPolicy("external", settings.external.url, catalog, key_sets), *common)
    internal = Gateway(
        AdmissionPolicy("internal", settings.internal.url, catalog, key_sets), *common, peers=settings.internal_networks
    )
    # Also in a process that listens on neither, where a test of a draft may call a pipeline.
    outside.own_gateways = LoopbackGateway(external, internal)

    return Services(
        outside=outside,
        linked_accounts=linked_accounts,
        catalog=catalog,
        history=history,
        shutdown=shutdown,
        external=external,
        internal=internal,
        presence=Presence(catalog, shutdown, capacity, history),
        cancellations=cancellations,
        cancel_relay=cancel_relay,
        shared_counts=shared_counts,
        durable_runs=durable_runs,
    )


@cache
def get_services() -> Services:
    """This process's services. A server asks for them before it listens, so no two threads race to build them."""
    span_export.set_up()
    return build_services(environment())


def _raise_open_file_limit() -> None:
    """Each call in flight holds a socket or two, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
