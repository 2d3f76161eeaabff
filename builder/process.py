"""What this process has one of, for its gateways and its pages alike."""

from builder.environment import environment
from runtime.outbound.client import GuardedClient
from runtime.outbound.outside import Outside
from runtime.store.history import History
from runtime.store.live import LiveCatalog
from runtime.store.retention import Retention

outside = Outside(GuardedClient(environment().egress, proxy=environment().egress_proxy))
catalog = LiveCatalog(environment().external.url, outside)
history = History(Retention(environment().history_days, int(environment().history_gigabytes * 1024**3)))
