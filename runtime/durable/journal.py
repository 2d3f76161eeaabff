"""What a durable run has done so far, by the exact address of each step.

A step's address is its name after its container's address and turn, such as `each/3:pay`. Its entry has `at` once it
has begun, `mayWrite` before it reaches outside to change something, and `status` once it has ended. What else it
must remember, such as the time that an expression saw, is under its address, `#` and a number.

The journal is stored as pages, each of JSON lines: a key, its value, and the paths of the decimals in that value. A
later line replaces an earlier one with its key. Waiting runs outlive upgrades, so this format must stay readable.
"""

import asyncio
import hmac
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence

from runtime.document import limits
from runtime.document.decimal_paths import decimal_paths, with_decimals
from runtime.document.jsontext import Json, JsonObject, compact_json, load_json
from runtime.engine.questions import OpenQuestion

Append = Callable[[bytes, Sequence[OpenQuestion]], Awaitable[None]]

# The keys that are not a step's. No step's name starts with a dot.
CLOCK = ".clock"
INTERRUPTION = ".interruption"
_CLEAN_UP_LIMIT = ".cleanUpLimit"


class RunLost(Exception):
    """This process may no longer advance the run, as when another has taken it over."""


class Journal:
    def __init__(self, seed: bytes, pages: Iterable[bytes], append: Append) -> None:
        """This reads the pages, so call it on a thread if they are large.

        `append` stores a page and the questions that it opens, both or neither. It tries until it can, or raises
        RunLost.
        """
        self.earlier: JsonObject = {}
        self._seed = seed
        self._append = append
        self._bytes = 0
        self._lines: list[bytes] = []
        self._questions: list[OpenQuestion] = []
        self._saving: asyncio.Task[None] | None = None
        for page in pages:
            self._bytes += len(page)
            for line in page.split(b"\n"):
                key, value, decimals = load_json(line.decode(errors="surrogatepass"))
                self.earlier[key] = with_decimals(value, decimals)
        steps = {key: entry for key, entry in self.earlier.items() if "#" not in key and not key.startswith(".")}
        self._unconfirmed = {key for key, entry in steps.items() if _may_have_written(entry)}
        # The steps that a replay is sure to come to. Those in a finished container are replayed as part of it.
        self._ahead = {key for key in steps if _is_replayed_alone(key, steps)}
        self._clean_up_limit: int | None = self.earlier.get(_CLEAN_UP_LIMIT)
        self.writes_under_way: set[str] = set()  # the steps that have announced one, and have not ended
        self.notifications: set[str] = set()  # the steps that tell approvers of an Approval
        self.replayed_steps = 0
        self.has_advanced = False  # whether a step has ended in this stretch that no later one will run again
        self.caught_up = asyncio.Event()
        self.has_replayed("")

    @property
    def is_full(self) -> bool:
        return self._bytes > limits.JOURNAL_BYTES

    def take_room_to_clean_up(self) -> bool:
        """Whether a full journal may take a step of an OnException.

        That room is counted from the first such step, because the output that filled the journal may be of any size.
        """
        if self._clean_up_limit is None:
            self._clean_up_limit = self._bytes + limits.JOURNAL_BYTES // 4
            self.put(_CLEAN_UP_LIMIT, self._clean_up_limit)
        return self._bytes <= self._clean_up_limit

    @property
    def has_written(self) -> bool:
        """Whether any step of the run may have changed something in another system."""
        return bool(self._unconfirmed)

    @property
    def has_made_changes(self) -> bool:
        """Whether it has written anything that the caller should check."""
        return not self._unconfirmed <= self.notifications

    def has_replayed(self, address: str) -> None:
        self.replayed_steps += 1
        self._ahead.discard(address)
        if not self._ahead:
            self.caught_up.set()

    def uuid_for(self, key: str) -> uuid.UUID:
        """The same on every replay, and as hard to guess as a random one."""
        return uuid.UUID(bytes=hmac.digest(self._seed, key.encode(), "sha256")[:16], version=4)

    def put(self, key: str, value: Json) -> None:
        self.add(line_of(key, value))

    def put_step(self, address: str, entry: JsonObject) -> None:
        self.put(address, entry)
        self.has_advanced |= "status" in entry and "!" not in address
        (self._unconfirmed.add if _may_have_written(entry) else self._unconfirmed.discard)(address)
        is_writing = "mayWrite" in entry and "end" not in entry
        (self.writes_under_way.add if is_writing else self.writes_under_way.discard)(address)

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._bytes += len(line)

    def add_question(self, question: OpenQuestion) -> None:
        self._questions.append(question)

    def start_saving(self) -> "asyncio.Task[None]":
        """The task ends once all that was put before now is stored. Steps that end together share one page."""
        self._saving = asyncio.create_task(self._save_after(self._saving))
        # Whoever waits for the next save gets the same failure.
        self._saving.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._saving

    async def finish_saving(self) -> None:
        """Waits for the saves that have been started. Raises RunLost."""
        if self._saving:
            await asyncio.shield(self._saving)

    async def _save_after(self, earlier: "asyncio.Task[None] | None") -> None:
        if earlier:
            await earlier
        if self._lines:
            page, questions, self._lines, self._questions = b"\n".join(self._lines), self._questions, [], []
            await self._append(page, questions)


def line_of(key: str, value: Json) -> bytes:
    return compact_json([key, value, decimal_paths(value)]).encode(errors="surrogatepass")


def _may_have_written(entry: JsonObject) -> bool:
    if "writes" in entry:
        return any(write["state"] != "none" for write in entry["writes"])
    return "mayWrite" in entry


def _is_replayed_alone(address: str, steps: JsonObject) -> bool:
    while address := address.rpartition("/")[0]:
        # An unfinished transaction begins again, and its steps' addresses then have `!` and its `tries` in them.
        if (container := steps.get(address)) is None or "status" in container or "tries" in container:
            return False
    return True
