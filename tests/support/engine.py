"""Runs documents in the engine, with no server around it."""

import asyncio

from runtime.document.shape import require_shape
from runtime.engine.call import Call
from runtime.engine.compile import compile_document
from tests.support.documents import pipeline, tool


def problems_of(document, installation=None):
    require_shape(document)
    return compile_document(document, installation).problems


def step_problems(*steps, **keys):
    """Each as `severity path: message`, with the path taken from the tool's flows."""
    problems = problems_of(pipeline(tool("t", *steps, **keys)))
    return [f"{problem.severity} {str(problem).removeprefix('tools[0].flows.')}" for problem in problems]


def plan_of(document):
    require_shape(document)
    return compile_document(document).require_plan()


def call(document, name="t", arguments=None, variables=None):
    """Returns the result and, once the flows have ended, the trace."""

    async def run():
        started = Call(plan_of(document), name, arguments or {}, variables or {})
        result = await started.result()
        await started.task
        return result, started.trace

    return asyncio.run(run())


def run(*steps, arguments=None, **keys):
    return call(pipeline(tool("t", *steps, **keys)), arguments=arguments)[0]


def text_of(result):
    [block] = result.content
    return block["text"]
