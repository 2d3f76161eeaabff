"""Turns what a step did into the JSON of its entry in the journal, and back."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.engine.masking.masker import Masker
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.masking.sensitive import Keyed
from runtime.engine.trace import LET_GO
from runtime.outbound import idempotency, writes
from runtime.steps.base import Outgoing, StepError


def error_entry(error: StepError) -> JsonObject:
    fields = {"code": error.code, "message": error.message, "details": error.details}
    return fields | {"step": error.step, "at": error.failed_at}


def error_in(entry: JsonObject) -> StepError:
    error = StepError(entry["code"], entry["message"], entry.get("details"))
    error.step, error.failed_at = entry.get("step"), entry.get("at")
    return error


def write_entry(write: writes.Write) -> JsonObject:
    # A transaction's end decides the fate of what is uncommitted, and the transaction's own entry has that.
    return {
        "state": "none" if write.state == "uncommitted" else write.state,
        "isIdempotent": write.is_idempotent,
        "wasRejected": write.was_rejected,
        "request": write.request and asdict(write.request),
    }


def restore_write(entry: JsonObject) -> None:
    """Enters it in the run's ledger again, where a Retry around it finds it."""
    write = writes.begin(entry["isIdempotent"])
    write.state, write.was_rejected = entry["state"], entry.get("wasRejected", False)
    if request := entry.get("request"):
        with suppress(idempotency.KeyChanged, idempotency.KeyReused):  # The step's own entry has that failure.
            idempotency.check_request(write, writes.Request(**request))


def outgoing_entry(call: Outgoing) -> JsonObject:
    sent, received = (None if value is LET_GO else value for value in (call.input, call.output))
    error = call.error and error_entry(call.error)
    fields = {"kind": call.kind, "name": call.name, "input": sent, "output": received, "error": error}
    return fields | {"at": call.started_at, "end": call.finished_at, "usage": call.usage, "runId": call.run_id}


def outgoing_in(entry: JsonObject) -> Outgoing:
    error = entry["error"] and error_in(entry["error"])
    sent = entry["kind"], entry["name"], entry["input"], entry["at"]
    return Outgoing(*sent, entry["end"], entry["output"], error, entry["usage"], entry["runId"])


class NotedMasks(RunMasks):
    """Notes what it is told to hide, because a replayed step does not run the code that told it."""

    def __init__(self, installation: Masker | None = None, arguments: Json = None) -> None:
        super().__init__(installation, arguments)
        self._noted: set[tuple[str, str]] = set()
        self._unsaved: list[list[Json]] = []

    def take_notes(self) -> list[list[Json]]:
        notes = self._unsaved[:]
        del self._unsaved[: len(notes)]  # Another thread may be adding to it.
        return notes

    def restore(self, notes: list[list[Json]]) -> None:
        # By these names, and not by the methods', so that a method can be renamed while runs wait.
        methods: dict[str, Callable[[Any], None]] = {
            "read": self.read,
            "hide": self.hide,
            "credential": self.hide_credential,
            "minted": self.hide_minted,
            "sent": self.hide_sent,
            "sensitive": lambda keyed: self.hide_sensitive([tuple(keyed)]),
        }
        for kind, value in notes:
            self._noted.add((kind, as_text(value)))
            methods[kind](value)

    def _note(self, kind: str, value: Json) -> None:
        if (note := (kind, as_text(value))) not in self._noted:
            self._noted.add(note)
            self._unsaved.append([kind, value])

    def read(self, secret: str) -> None:
        self._note("read", secret)
        super().read(secret)

    def hide(self, text: str) -> None:
        self._note("hide", text)
        super().hide(text)

    def hide_credential(self, credential: str) -> None:
        self._note("credential", credential)
        super().hide_credential(credential)

    def hide_minted(self, token: str) -> None:
        self._note("minted", token)
        super().hide_minted(token)

    def hide_sent(self, credential: str) -> None:
        self._note("sent", credential)
        super().hide_sent(credential)

    def hide_sensitive(self, values: Iterable[Keyed]) -> None:
        for keyed in (values := list(values)):
            self._note("sensitive", list(keyed))
        super().hide_sensitive(values)
