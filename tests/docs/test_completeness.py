"""The manual names every route, command, flag, setting and error code that the source has."""

import re

import pytest

from tests.support.installation import ROOT

COMMANDS = sorted((ROOT / "builder/management/commands").glob("[a-z]*.py"))


def text_of(*pages):
    return "\n".join((ROOT / "docs" / page).read_text() for page in pages)


def missing_from(text, names):
    assert names
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


def test_the_api_page_names_every_route():
    routes = re.findall(r'path\(\s*"([^"]+)"', (ROOT / "builder/host/api_urls.py").read_text())
    words = {part for route in routes for part in route.split("/") if "<" not in part}
    assert missing_from(" ".join(re.findall(r"`([^`\n]+)`", text_of("api.md"))), words) == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.stem)
def test_the_help_and_the_manual_name_every_command_and_flag(command):
    name = command.stem.replace("_", "-")
    assert missing_from((ROOT / "builder/cli.py").read_text(), [name]) == []
    flags = re.findall(r'add_argument\(\s*"(--[\w-]+)"', command.read_text())
    assert missing_from(text_of("running.md", "importing.md", "secrets.md"), [name, *flags]) == []


def test_the_settings_page_names_every_setting():
    names = set(re.findall(r"TOOLRAIL_[A-Z_]*[A-Z]\b", (ROOT / "builder/host/environment.py").read_text()))
    assert missing_from(text_of("settings.md"), names) == []


def test_the_manual_names_every_error_code():
    source = "\n".join(file.read_text() for file in (ROOT / "runtime").rglob("*.py"))
    codes = set(re.findall(r'\b(?:StepError|Refused)\(\s*"([a-z_]+)"', source))
    assert missing_from(text_of("flows.md", "waiting.md", "resources-and-prompts.md"), codes) == []


def test_the_readme_lists_every_page():
    pages = [f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")]
    assert missing_from((ROOT / "README.md").read_text(), pages) == []
