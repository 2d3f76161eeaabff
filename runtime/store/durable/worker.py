"""The runs that this process is advancing: how each is begun or taken up, and let go."""

import asyncio
import contextvars
import logging
import secrets
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar
from uuid import UUID, uuid4

from runtime.document.weight import weight_of
from runtime.durable.call import DurableCall
from runtime.durable.executor import RunState
from runtime.durable.journal import RunLost
from runtime.durable.runs import NewRun, Unavailable
from runtime.engine.operation import Operation
from runtime.engine.trace import run_id_at
from runtime.gateway.capacity import BYTES_PER_SLOT, Capacity, Slots
from runtime.gateway.catalog import LiveRelease, Snapshot
from runtime.gateway.readmission import AccessLost, readmit
from runtime.gateway.refusals import Refusal
from runtime.steps.base import StepError
from runtime.store.durable import control, stretches, sweeps
from runtime.store.durable.database import Database
from runtime.store.durable.encryption import RunCipher, StoredCall
from runtime.store.durable.models import DurableRun
from runtime.store.durable.releases import CannotLoad, Releases
from runtime.store.durable.starts import Starts
from runtime.store.durable.stretch import Stretch
from runtime.store.durable.stretches import Claim, Hold
from runtime.store.live import LiveCatalog
from runtime.store.sign_ins import Directory
from runtime.store.vault import WrongSecretKey

logger = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")

_CONFIRM_SECONDS = 2
_FULL_SECONDS = 0.5  # that a run is put off by when this process has no room for it
_REPEAT_WARNING_SECONDS = 60
_MARK_SECONDS = 1


@dataclass(frozen=True)
class _Due:
    run: DurableRun
    cipher: RunCipher
    operation: Operation
    live: LiveRelease
    snapshot: Snapshot


class Worker:
    def __init__(
        self,
        database: Database,
        catalog: LiveCatalog,
        directory: Directory,
        capacity: Capacity,
        gateway_urls: Mapping[str, str],
        on_change: Callable[[UUID, str], None],
        pause_if_restored: Callable[[bool], None],
    ) -> None:
        """`on_change` is given a run's id and its pipeline's slug, and `pause_if_restored` whether runs go on."""
        self.id = uuid4()
        # Entered before the write that takes a run, so one that is ours in the database and not here was dropped.
        self.held: dict[UUID, Stretch | None] = {}
        self.tasks: set[asyncio.Task[Any]] = set()
        self._database, self._catalog, self._directory, self._capacity = database, catalog, directory, capacity
        self._gateway_urls, self._on_change = gateway_urls, on_change
        self._starts, self._releases = Starts(), Releases()
        self._warned_at: dict[str, float] = {}
        self._pause_if_restored = pause_if_restored
        self._has_gone_on = False  # with a run, since that was last told
        self._next_mark_at = 0.0

    def spawn(self, work: Coroutine[Any, Any, Outcome]) -> asyncio.Task[Outcome]:
        """In an empty context: the request may come from another run, whose SQL sessions this one must not share."""
        task = asyncio.get_running_loop().create_task(work, context=contextvars.Context())
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        # Whoever awaited it may have left.
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return task

    async def begin(self, run: NewRun, runs_here: bool) -> tuple[UUID, float | None]:
        """Returns the id of the run to follow and, if it is a new one, when it started."""
        database, started_at = self._database, time.time()
        # On an open server, nothing but its id keeps a stranger from a run.
        hold = Hold(run_id_at(started_at, secrets.randbits(62)), self.id, 1, RunCipher())
        slots = Slots(self._capacity, run.origin.slug, is_inside=False)
        slots.take_for(weight_of(run.arguments, 64 * BYTES_PER_SLOT))
        self.held[hold.run_id] = None
        try:
            run_id = await database.for_request(database.writers, partial(self._starts.store, run, hold, started_at))
            if run_id != hold.run_id:
                return run_id, None
            # The row is known to be stored, so the call is not refused from here on, whatever becomes of the database.
            confirm = stretches.confirm if runs_here else stretches.leave_to_replicas
            confirming = self.spawn(database.until_done(database.writers, partial(confirm, hold)))
            if runs_here:
                self._run(self._first_stretch(run, hold, started_at), slots)
        finally:
            if self.held[hold.run_id] is None:
                del self.held[hold.run_id]
                slots.give_back()
        await asyncio.wait([confirming], timeout=_CONFIRM_SECONDS)
        return run_id, started_at

    def _first_stretch(self, run: NewRun, hold: Hold, started_at: float) -> Stretch:
        stretch = self._stretch(hold, stored := StoredCall.of(run), [])
        url_of = self._url_of(run.operation, stored)
        state = RunState(str(hold.run_id), started_at, stretch.journal, url_of, run.can_ask, stretch.answers)
        stretch.call = DurableCall(
            run.operation, run.name, run.arguments, run.environment, state, run.progress_sink, run.parent_span
        )
        return stretch

    async def take_up(self, run_id: UUID) -> None:
        """Goes on with a run if it is due. Returns once its stretch has begun."""
        if run_id in self.held:
            # Its last stretch may be only just ending, so the next sweep must offer it again.
            with suppress(Unavailable):
                await self._database.once(self._database.writers, partial(sweeps.put_off, run_id, 0))
            return
        self.held[run_id] = None
        try:
            await self._take_up(run_id)
        except (Unavailable, RunLost):
            pass  # The sweep comes back to it.
        except Exception:
            logger.exception("Run %s could not be taken up.", run_id)
        finally:
            if self.held[run_id] is None:
                del self.held[run_id]

    async def _take_up(self, run_id: UUID) -> None:
        database = self._database
        try:
            if (due := await database.once(database.readers, partial(self._find, run_id))) is None:
                return
        except (CannotLoad, WrongSecretKey) as error:
            self._warn(run_id, problem := str(error) if isinstance(error, CannotLoad) else control.NO_KEY)
            await database.once(database.writers, partial(sweeps.note_problem, run_id, problem))
            return
        slots = Slots(self._capacity, due.operation.pipeline.slug, is_inside=True)
        try:
            slots.take_for(due.run.size)
        except Refusal:
            await database.once(database.writers, partial(sweeps.put_off, run_id, _FULL_SECONDS))
            return
        try:
            if claim := await database.once(database.writers, partial(stretches.claim, run_id, self.id, due.cipher)):
                stretch, interruption = await database.until_done(database.readers, partial(self._load, due, claim))
                self._resume(due, claim, stretch, interruption)
                self._run(stretch, slots)
        finally:
            if self.held[run_id] is None:
                slots.give_back()

    async def look_for_restore(self) -> None:
        """Also puts on record that runs have gone on here, if they have, so that earlier backups can be told."""
        has_gone_on, self._has_gone_on = self._has_gone_on or bool(self.held), False
        try:
            await self._database.once(self._database.writers, partial(self._pause_if_restored, has_gone_on))
        except BaseException:
            self._has_gone_on |= has_gone_on
            raise

    def _find(self, run_id: UUID) -> _Due | None:
        run = control.state_of(run_id)
        if run is None or run.status != "waiting":
            return None
        # A key that was revoked just before the approval must count, so the next poll is too late.
        self._catalog.refresh()
        snapshot, cipher = self._catalog.snapshot, RunCipher.of(run)
        assert snapshot
        live = next((each for each in snapshot.releases.values() if each.pipeline_id == run.pipeline_id), None)
        if live is None or live.server is None:
            raise CannotLoad("The live release, which says who may call, cannot be loaded on this replica.")
        operation = self._releases.operation(run, cipher.decrypt(run.heading)["name"], live)
        # The database may have gone back under this process, and the next look would come too late for this run.
        if is_due := time.monotonic() >= self._next_mark_at:
            self._next_mark_at = time.monotonic() + _MARK_SECONDS
        self._pause_if_restored(is_due)
        return _Due(run, cipher, operation, live, snapshot)

    def _load(self, due: _Due, claim: Claim) -> tuple[Stretch, StepError | None]:
        stored, pages = stretches.read_journal(claim.hold)
        return self._stretch(claim.hold, stored, pages), claim.interruption or self._lost_access(due, stored)

    def _lost_access(self, due: _Due, stored: StoredCall) -> StepError | None:
        caller = stored.caller
        try:
            readmit(caller, stored.origin, due.operation, due.live, due.snapshot, self._gateway_urls[caller.gateway])
            if caller.consent_id and not self._directory.is_live_consent(caller.consent_id):
                raise AccessLost("that person's sign-in has ended")
            has_own_token = any(token.kind == "token" for token in caller.tokens)
            if has_own_token and stored.signing_key_id != due.snapshot.blank.signer.public_jwk["kid"]:
                raise AccessLost("the key that signed its token has been replaced")
        except AccessLost as loss:
            return StepError("access_lost", f"The caller lost access while the call waited: {loss}.")
        return None

    def _resume(self, due: _Due, claim: Claim, stretch: Stretch, interruption: StepError | None) -> None:
        stored, run = stretch.stored, due.run
        environment = due.snapshot.environment_of(due.live.project_id)
        environment = replace(environment, caller=stored.caller, has_large_input=run.size > BYTES_PER_SLOT)
        heading = str(run.pk), run.created_at.timestamp(), stretch.journal, self._url_of(due.operation, stored)
        stretch.answers |= claim.answers
        state = RunState(*heading, stored.can_ask, stretch.answers, interruption)
        stretch.is_interrupted = interruption is not None
        stretch.call = DurableCall(due.operation, stored.name, stored.arguments, environment, state)

    def _stretch(self, hold: Hold, stored: StoredCall, pages: list[bytes]) -> Stretch:
        return Stretch(self._database, hold, stored, pages, partial(self._on_change, hold.run_id, stored.origin.slug))

    def _run(self, stretch: Stretch, slots: Slots) -> None:
        run_id, slug = stretch.hold.run_id, stretch.stored.origin.slug

        async def run() -> None:
            try:
                with suppress(RunLost):
                    await stretch.run()
            except Exception:
                logger.exception("Run %s of %s was dropped, and will be taken up again.", run_id, slug)
            finally:
                stretch.call.abandon()
                del self.held[run_id]
                self._has_gone_on = True
                slots.give_back()
                self._on_change(run_id, slug)

        self.held[run_id] = stretch
        self.spawn(run())
        self._on_change(run_id, slug)

    def _url_of(self, operation: Operation, stored: StoredCall) -> Callable[[str], str]:
        if stored.caller.is_test:  # Its tester decides in Chat, so the link says only that.
            return lambda _: f"{self._gateway_urls['builder']}/test-approval/{stored.origin.slug}"
        url = self._gateway_urls[control.portal_gateway(operation)]
        return lambda question_id: f"{url}/auth/approvals/{question_id}"

    def _warn(self, run_id: UUID, problem: str) -> None:
        if time.monotonic() >= self._warned_at.get(problem, float("-inf")) + _REPEAT_WARNING_SECONDS:
            self._warned_at[problem] = time.monotonic()
            logger.error("Run %s cannot go on, and is left waiting, as others may be. %s", run_id, problem)
