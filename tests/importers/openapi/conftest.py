import pytest

from builder.importers.common.documents import document_of
from tests.support.engine import Engine
from tests.support.openapi import imported
from tests.support.upstream import web_server


class Everywhere:
    """The upstream's pages: one answer for every path."""

    def __init__(self, answer):
        self.answer = answer

    def get(self, path, default):
        return self.answer


@pytest.fixture(scope="module")
def upstream():
    with web_server() as server:
        yield server


@pytest.fixture
def call(upstream):
    """Imports a description and calls a tool. Gives the request as it arrived, and the tool's result."""

    def run(description, arguments=None, answer=None, name="t"):
        upstream.pages = Everywhere({} if answer is None else answer)
        upstream.requests.clear()
        made = imported(description, base_url=upstream.url)
        secrets = {"X": "never-to-be-sent"} | {secret: f"value-of-{secret}" for secret in made.secrets}
        with Engine(secrets=secrets) as engine:
            done = engine.wait_for(engine.finished(document_of(made, "shop", False), name, arguments))
        return upstream.requests[-1] if upstream.requests else None, done.reply

    return run


@pytest.fixture
def sent(call):
    def run(description, arguments=None, **options):
        request, reply = call(description, arguments, **options)
        assert not reply.is_error, reply
        return request

    return run
