"""Descriptions that are split over files, as a folder or a zip."""

import gzip
import io
import json
import random
import struct
import tracemalloc
import unicodedata
import zipfile
from contextlib import suppress

import pytest

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import MOST_FILES, RootNeeded, Source
from tests.support.openapi import INTEGER, SPLIT, TEXT, api, imported, listed, settings_of, tool_of, zipped


def folder(files, root=""):
    return Source(files={name: text.encode() for name, text in files.items()}, root=root)


def test_references_are_followed_from_file_to_file():
    tool = tool_of(folder(SPLIT))
    assert (tool["name"], tool["description"]) == ("t", "Puts a thing.")
    assert tool["inputSchema"]["properties"] == {"id": INTEGER, "name": TEXT, "parent": {"type": "object"}}
    assert settings_of(tool)["headers"] == {"Key": "{{ secrets.SHOP_KEY }}"}
    assert (listed(folder(SPLIT)).title, imported(folder(SPLIT)).notes) == ("Shop", [])


def as_macos_zips(files):
    """With its twin of each file, and names in decomposed UTF-8 that are not marked as UTF-8."""
    named = {f"api/{unicodedata.normalize('NFD', name)}": text for name, text in files.items()}
    twins = {"__MACOSX/api/._openapi.yaml": "\0\5\26\7openapi: 3\npaths: /", "api/.DS_Store": "\0", "api/": ""}
    content = zipped(named | twins)
    for header in (b"PK\x03\x04\x14\x00", b"PK\x01\x02\x14\x03\x14\x00"):
        content = content.replace(header + b"\x00\x08", header + b"\x00\x00")
    assert not any(each.flag_bits for each in zipfile.ZipFile(io.BytesIO(content)).infolist())
    return content


def as_github_zips(files):
    others = {
        "package.json": '{"dependencies": {"swagger": "2.0.1"}}',
        "tsconfig.json": '{"paths": {}, // not JSON',
        "README.md": SPLIT["openapi.yaml"],
        "node_modules/x/openapi.yaml": SPLIT["openapi.yaml"],
        "spec/parts.yaml": "openapi: 3.0.3\npaths: {}\ncomponents: {}",
    }
    return zipped(
        {f"api-main/{name}": text for name, text in ({f"spec/{n}": t for n, t in files.items()} | others).items()}
    )


def as_windows_zips(files):
    return zipped(
        {name.replace("/", "\\"): text.replace("\n", "\r\n").encode("utf-8-sig") for name, text in files.items()}
    )


def test_an_archive_that_is_not_a_zip_is_named():
    with pytest.raises(ImportRefused, match="an archive, but not a zip"):
        listed(gzip.compress(b"openapi: 3.0.3"))


def test_a_file_above_the_roots_folder_is_not_taken_for_a_hidden_one():
    files = {"api.json": json.dumps(api({"/a": {"$ref": "../common/a.yaml"}})), "../common/a.yaml": "get: {}"}
    assert [each.key for each in listed(zipped(files)).operations] == ["GET /a"]


@pytest.mark.parametrize("make", [zipped, as_macos_zips, as_github_zips, as_windows_zips])
def test_a_zip_as_people_make_it_imports_like_the_folder(make):
    assert tool_of(make(SPLIT)) == tool_of(folder(SPLIT))


def test_of_several_descriptions_one_is_asked_for():
    files = {f"top/{version}/{name}": text for version in ("v1", "v2") for name, text in SPLIT.items()}
    files["top/v2/info.yaml"] = "title: Second"
    with pytest.raises(RootNeeded) as asked:
        listed(folder(files))
    assert asked.value.roots == ["v1/openapi.yaml", "v2/openapi.yaml"]
    assert {listed(folder(files, root)).title for root in ("v2/openapi.yaml", "./top/v2/openapi.yaml")} == {"Second"}
    with pytest.raises(ImportRefused, match=r"no file v3\.yaml"):
        listed(folder(files, "v3.yaml"))
    with pytest.raises(ImportRefused, match="None of the files"):
        listed(folder({"a.yaml": "a: 1", "b.json": "{}"}))


def test_an_operation_whose_file_is_missing_or_broken_is_skipped_with_the_reason(tmp_path, monkeypatch):
    (tmp_path / "op.yaml").write_text("operationId: from_the_disk")
    monkeypatch.chdir(tmp_path)
    causes = {
        "op.yaml": "not among those given",
        f"../../../../../../../..{tmp_path}/op.yaml": "not among those given",
        f"{tmp_path}/op.yaml": "never fetched",
        f"file://{tmp_path}/op.yaml": "never fetched",
        "bad.yaml": "bad.yaml: Not valid YAML at line 2",
        "loop.yaml": "leads back to itself",
        "loop.yaml#/a": "leads to nothing",
    }
    description = json.dumps(
        api({"/ok": {"get": {}}} | {f"/{n}": {"get": {"$ref": each}} for n, each in enumerate(causes)})
    )
    made = imported(folder({"api.json": description, "bad.yaml": "a: 1\n\tb: 2", "loop.yaml": "$ref: loop.yaml"}))
    assert [each["name"] for each in made.tools] == ["get_ok"]
    for cause, remark in zip(causes.values(), made.skipped, strict=True):
        assert cause in remark.reason
    assert imported(description).skipped[0].reason.endswith("in another file. Import the whole folder, or a zip of it.")


def with_entry(content, offset, value):
    """Overwrites a field of the first file's entry in the zip's directory."""
    at = content.index(b"PK\x01\x02") + offset
    return content[:at] + value + content[at + len(value) :]


FLAGS, UNPACKED_SIZE = 8, 24


def test_a_hostile_or_damaged_zip_is_refused_in_little_memory():
    small, large = zipped({"a.yaml": SPLIT["openapi.yaml"]}), zipped({"a.yaml": bytes(20_000_000)})
    refused = [
        (with_entry(large, UNPACKED_SIZE, struct.pack("<I", 4_000_000_000)), "unpacks to more than 200 MB"),
        (with_entry(large, UNPACKED_SIZE, struct.pack("<I", 100)), "damaged"),
        (small[:-30], "damaged"),
        (with_entry(small, FLAGS, b"\1"), "password"),
        (zipped({"a.yaml": "a"}, zipfile.ZIP_BZIP2), "unusual"),
        (b"PK\x03\x04" + b"PK\x01\x02" * 10 * MOST_FILES, "more than 20,000 files"),
        (zipped({}), "None of the files"),
    ]
    tracemalloc.start()
    try:
        for content, cause in refused:
            with pytest.raises(ImportRefused, match=cause):
                listed(content)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_zip_with_any_byte_changed_is_read_or_refused():
    chance, content = random.Random(1), zipped(SPLIT)
    for _ in range(300):
        damaged = bytearray(content)
        damaged[chance.randrange(len(content))] = chance.randrange(256)
        with suppress(ImportRefused):
            assert [each.name for each in listed(bytes(damaged)).operations] in ([], ["t"])
