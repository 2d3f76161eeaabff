"""Keeps an outage from flooding the log."""

import logging
import time

_RETRYING_LIBRARIES = ("psycopg.pool", "channels_redis.pubsub")
_QUIET_SECONDS = 30


class NotRepeated(logging.Filter):
    """These libraries log each attempt to reconnect, several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until = dict.fromkeys(_RETRYING_LIBRARIES, 0.0)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name not in self._quiet_until:
            return True
        if is_due := time.monotonic() >= self._quiet_until[record.name]:
            self._quiet_until[record.name] = time.monotonic() + _QUIET_SECONDS
        return is_due
