"""Undo and redo, as the editor asks for them."""

import base64
import random

from tests.support.documents import pipeline, tool, transform
from tests.support.web import submit, visitor


def version(number, slug):
    return pipeline(tool("t", transform(number)), slug=slug)


def act(installation, browser, slug, action):
    etag = installation.api.head(f"pipelines/{slug}").headers["etag"].strip('"')
    return submit(browser, f"/pipelines/{slug}/edit", action=action, etag=etag)


def test_changes_through_the_api_are_undone_and_a_new_change_ends_redo(store):
    slug = "undone"
    for number in range(3):
        store.put(version(number, slug)).raise_for_status()
    with visitor(store, "admin") as mine, visitor(store, store.add_person("editor")) as theirs:
        assert submit(mine, f"/pipelines/{slug}/edit", action="undo", etag="stale").status_code == 409
        assert "not yours" in act(store, theirs, slug, "undo").text
        for action, number in [("undo", 1), ("undo", 0), ("undo", 0), ("redo", 1)]:
            act(store, mine, slug, action)
            assert store.draft(slug) == version(number, slug)
        assert "it was admin who undid" in act(store, theirs, slug, "redo").text
        store.put(version(3, slug))
        assert "There is nothing to redo" in act(store, mine, slug, "redo").text
        act(store, mine, slug, "undo")
        assert store.draft(slug) == version(1, slug)


def count_undos(installation, slug):
    with visitor(installation, "admin") as browser:
        return next(count for count in range(200) if act(installation, browser, slug, "undo").status_code == 422)


def test_only_the_last_hundred_changes_are_kept(toolrail):
    for number in range(103):
        toolrail.put(version(number, "long-history")).raise_for_status()
    assert count_undos(toolrail, "long-history") == 100
    assert toolrail.draft("long-history") == version(2, "long-history")


def test_large_changes_are_kept_up_to_ten_megabytes(store):
    # Each change removes and inserts 2 MB of noise, which nothing compresses.
    for number in range(5):
        noise = base64.b64encode(random.Random(number).randbytes(2_000_000)).decode()
        store.put(pipeline(slug="heavy-history", documentation=noise)).raise_for_status()
    assert count_undos(store, "heavy-history") == 2
