"""What happened during one run."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from runtime.document.jsontext import Json, JsonObject
from runtime.engine.expressions.values import timestamp_text
from runtime.steps.base import LogLevel, StepError


def time_text(seconds: float | None) -> str | None:
    return None if seconds is None else timestamp_text(datetime.fromtimestamp(round(seconds, 3), UTC))


@dataclass
class StepRecord:
    name: str
    status: Literal["completed", "failed", "skipped"] = "skipped"
    started_at: float | None = None
    finished_at: float | None = None
    output: Json = None
    error: StepError | None = None

    def finish(self, output: Json = None, error: StepError | None = None) -> None:
        self.status = "failed" if error else "completed"
        self.finished_at = time.time()
        self.output, self.error = output, error

    def as_workflow_step(self) -> JsonObject:
        fields: JsonObject = {}
        if self.status == "completed":
            fields = self.output if isinstance(self.output, dict) else {"value": self.output}
        context = {
            "status": self.status,
            "startedAt": time_text(self.started_at),
            "finishedAt": time_text(self.finished_at),
            "safeError": self.error and {"code": self.error.code, "message": self.error.message},
        }
        return {**fields, "executionContext": context}


@dataclass
class Trace:
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    steps: dict[int, StepRecord] = field(default_factory=dict)  # by step number
    logs: list[tuple[LogLevel, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
