"""The span of a call and of each step. They hold names, statuses and error codes, and never a payload."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind

from runtime.document.problems import shorten
from runtime.engine.context import RunContext
from runtime.engine.trace import StepRecord
from runtime.telemetry import tracing


def call_span(run: RunContext, parent: Context | None) -> AbstractContextManager[Span]:
    """Named by OpenTelemetry's conventions for MCP. A name that no tool has is the caller's text, so left out."""
    attributes = {
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "toolrail.pipeline": run.pipeline.slug,
        "toolrail.run.id": run.trace.id,
    }
    if (tool := run.pipeline.tools_by_name.get(run.tool_name)) is None:
        return tracing.span("tools/call", attributes, SpanKind.SERVER, parent)
    name = tool.definition.name
    return tracing.span(f"tools/call {name}", attributes | {"gen_ai.tool.name": name}, SpanKind.SERVER, parent)


@contextmanager
def step_span(run: RunContext, record: StepRecord) -> Iterator[None]:
    step = record.step
    with tracing.span(step.name, {"toolrail.step.type": step.type.type, "toolrail.step.number": step.number}) as span:
        try:
            yield
        finally:
            span.set_attribute("toolrail.step.status", record.status)
            if record.error and record.status == "failed":
                fail(span, run, record.error.code)


def fail(span: Span, run: RunContext, code: str) -> None:
    # A Throw step's code is a template.
    tracing.mark_failed(span, run.masked(shorten(code)))
