"""Runs documents in the engine, with no server around it."""

import asyncio

from cryptography.hazmat.primitives.asymmetric import ec

from runtime.access.tokens import Signer
from runtime.document.shape import require_shape
from runtime.engine.call import Call
from runtime.engine.compile import compile_document
from runtime.engine.masking import Masker
from runtime.engine.surroundings import Surroundings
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


SIGNER = Signer(ec.generate_private_key(ec.SECP256R1()), "https://toolrail.test", {})


def call(document, name="t", arguments=None, variables=None, secrets=None):
    """Returns the result and, once the flows have ended, the trace."""

    async def run():
        surroundings = Surroundings(SIGNER, variables or {}, secrets or {}, Masker((secrets or {}).values()))
        started = Call(plan_of(document), name, arguments or {}, surroundings)
        result = await started.result()
        await started.task
        return result, started.trace

    return asyncio.run(run())


def run(*steps, arguments=None, **keys):
    return call(pipeline(tool("t", *steps, **keys)), arguments=arguments)[0]


def text_of(result):
    [block] = result.content
    return block["text"]
