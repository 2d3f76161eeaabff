"""The builder's pages over plain HTTP, for what needs no browser."""

from contextlib import contextmanager

from tests.support.installation import PASSWORD, plain_client


def submit(client, path, **fields):
    return client.post(path, data=fields, headers={"X-CSRFToken": client.cookies["toolrail_csrf"]})


@contextmanager
def visitor(installation, username=None):
    with plain_client(base_url=installation.builder) as client:
        client.get("/login")
        if username:
            assert submit(client, "/login", username=username, password=PASSWORD).status_code == 302
        yield client
