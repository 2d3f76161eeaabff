"""What a test and a chat share: a call that is made in the builder, while its person watches."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from builder.host.services import get_services
from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject
from runtime.engine.call import Call
from runtime.engine.run_environment import RunEnvironment
from runtime.history.entry import Origin
from runtime.store import notices

_PROGRESS_SECONDS = 0.06


def environment_for(project_id: int, caller: Caller, **changes: Any) -> RunEnvironment:
    """Raises if the stored values cannot be read, so call it before anything that cannot be undone."""
    environment = get_services().catalog.environment_of(project_id)
    return replace(environment, caller=caller, has_large_input=True, **changes)


async def follow(
    call: Call, origin: Origin, caller: Caller, user_id: int, ticket: str, progress: Callable[[], JsonObject]
) -> None:
    """Returns when the call has ended. The page that sent `ticket` is told its progress, and stops it by leaving."""
    # It reaches real systems, so it belongs in the record.
    get_services().history.follow(call, origin, caller)
    told = None
    try:
        while not (await asyncio.wait([call.task], timeout=_PROGRESS_SECONDS))[0]:
            if ticket and (news := progress()) != told:
                await notices.tell_person(user_id, origin.slug, {"progress": {"ticket": ticket, **(told := news)}})
    except asyncio.CancelledError:
        call.client_left()
        raise
