"""Import this before daphne, which otherwise puts Twisted on asyncio's own loop. That costs a tenth more a call."""

import uvloop
from twisted.internet import asyncioreactor

asyncioreactor.install(uvloop.new_event_loop())  # type: ignore[no-untyped-call]
