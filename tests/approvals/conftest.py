from contextlib import ExitStack

import pytest

from tests.support.approvals import refunds
from tests.support.installation import Installation
from tests.support.portal import portal_visitor
from tests.support.sign_in import add_member


@pytest.fixture(scope="package")
def site(tmp_path_factory, postgres):
    """On PostgreSQL, where decisions can really race. The browser's test has SQLite."""
    installation = Installation(tmp_path_factory.mktemp("approvals"), DATABASE_URL=postgres.new_database())
    with installation.serving_with_admin():
        yield installation


@pytest.fixture(scope="package")
def url(site):
    return site.deploy(refunds())


@pytest.fixture
def member(site, url):
    """Makes a member, logged in to the external gateway's portal."""
    with ExitStack() as clients:

        def make(*groups, **details):
            username = add_member(site, *groups, **details)
            client = clients.enter_context(portal_visitor(site.external, username))
            client.username = username
            return client

        yield make
