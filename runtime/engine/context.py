"""What one call's steps can reach: the StepContext."""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten
from runtime.engine.masking import Masker
from runtime.engine.plan import PipelinePlan
from runtime.engine.surroundings import ProgressSink, Surroundings
from runtime.engine.trace import Trace
from runtime.steps.base import LogLevel

flow_logger = logging.getLogger("toolrail.flow")

_LOG_LINE_LENGTH = 16_000

Outcome = TypeVar("Outcome")


class RunContext:
    def __init__(
        self, pipeline: PipelinePlan, tool_name: str, surroundings: Surroundings, progress_sink: ProgressSink | None
    ) -> None:
        self.message: Json = None
        self.pipeline = pipeline
        self.tool_name = tool_name
        self.surroundings = surroundings
        self.trace = Trace()
        self.progress_sink = progress_sink  # None once nobody is listening
        self._last_progress = -math.inf
        self._tokens: list[str] = []

    async def compute(self, work: Callable[[], Outcome], slow: bool = False) -> Outcome:
        """Work that may take long goes to the pipeline's own threads, where it delays no other pipeline's calls."""
        if slow or self.surroundings.bulky:
            return await asyncio.get_running_loop().run_in_executor(self.pipeline.workers, work)
        return work()

    def log(self, level: LogLevel, text: str) -> None:
        text = shorten(self.masked(text), _LOG_LINE_LENGTH)
        self.trace.logs.append((level, text))
        # Quoted, so that a line break in a caller's text cannot forge a log line.
        quoted = (json.dumps(part, ensure_ascii=False) for part in (shorten(self.masked(self.tool_name)), text))
        severity = logging.getLevelNamesMapping()[level.upper()]
        flow_logger.log(severity, "%s run=%s tool=%s %s", self.pipeline.slug, self.trace.id, *quoted)

    async def report_progress(self, progress: float, total: float | None, text: str) -> None:
        # MCP requires each notification's progress to be greater than the last one's.
        if self.progress_sink and progress > self._last_progress:
            self._last_progress = progress
            await self.progress_sink(progress, total, self.masked(text) or None)

    def issue_token(
        self, subject: str, scopes: list[str], audience: list[str], claims: JsonObject, expires_at: int
    ) -> str:
        signer = self.surroundings.signer
        for slug in audience:
            if slug not in signer.pipeline_ids:
                self.log("warning", f"There is no pipeline {slug}, so this token will not open one of that name.")
        self._tokens.append(signer.token(subject, scopes, audience or [self.pipeline.slug], claims, expires_at))
        return self._tokens[-1]

    def masked(self, text: str) -> str:
        """For anything but a successful reply, which may carry the tokens that this call minted."""
        return self.surroundings.masker.message(Masker(self._tokens).message(text))

    @cached_property
    def caller(self) -> JsonObject:
        caller = self.surroundings.caller
        if caller.scopes is not None:
            scopes = caller.scopes
        else:
            # A key with no scopes of its own holds them all, and here that means all that a tool asks for.
            scopes = self.pipeline.scopes if caller.consumer else frozenset()
        return {
            "consumer": caller.consumer,
            "claims": caller.claims,
            "scopes": sorted(scopes),
            "gateway": caller.gateway,
            "headers": caller.headers,
        }

    @cached_property
    def scoped_token(self) -> str:
        """Signed only for a flow that reads it."""
        tool = self.pipeline.tools_by_name.get(self.tool_name)
        # The default route's name is the caller's own text, which a downstream service must not be told to trust.
        name, scopes = (tool.definition.name, tool.definition.scopes) if tool else ("", [])
        surroundings = self.surroundings
        self._tokens.append(
            surroundings.signer.scoped_token(self.pipeline.slug, name, surroundings.caller.subject, scopes)
        )
        return self._tokens[-1]
