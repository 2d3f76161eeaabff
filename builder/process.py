"""What this process has one of, for its gateways and its pages alike."""

from builder.environment import environment
from runtime.access.key_sets import KeySets
from runtime.gateway.admission import Entrance
from runtime.gateway.app import Gateway
from runtime.gateway.inside import Inside
from runtime.gateway.rate_limits import RateLimits
from runtime.outbound.client import GuardedClient
from runtime.outbound.outside import Outside
from runtime.store.history import History
from runtime.store.live import LiveCatalog
from runtime.store.retention import Retention

_settings = environment()
outside = Outside(GuardedClient(_settings.egress, proxy=_settings.egress_proxy), _settings.external.url)
catalog = LiveCatalog(_settings.external.url, outside)
history = History(Retention(_settings.history_days, int(_settings.history_gigabytes * 1024**3)))

_key_sets, _rate_limits = KeySets(outside.http), RateLimits()
external = Gateway(
    Entrance("external", _settings.external.url, catalog, _key_sets), _rate_limits, history, _settings.trusted_proxies
)
internal = Gateway(
    Entrance("internal", _settings.internal.url, catalog, _key_sets),
    _rate_limits,
    history,
    _settings.trusted_proxies,
    peers=_settings.internal_networks,
)
# Also in a process that listens on neither, where a test of a draft may call a pipeline.
outside.own_gateways = Inside(external, internal)
