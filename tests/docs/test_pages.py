import json
import re

import pytest

from builder.reference.step_reference import reference_page
from runtime.steps.registry import step_types
from tests.support.documents import pipeline, tool, transform
from tests.support.engine import call, output, problems_of, text_of
from tests.support.installation import ROOT

DOCS = ROOT / "docs"


def examples_in(page):
    found = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)]
    assert found
    return found


def test_the_step_reference_is_current():
    assert (DOCS / "steps.md").read_text() == reference_page(), "Run scripts/step-reference."


def test_the_step_reference_gives_every_steps_keys_and_output():
    sections = {re.search(r"`(\w+)`", text)[1]: text for text in reference_page().split("\n### ")[1:]}
    assert sections.keys() == step_types().keys()
    for name, step_type in step_types().items():
        assert re.search(r"\*\*Output:\*\* \S", sections[name]), name
        for attribute, field in step_type.settings.model_fields.items():
            assert f"| `{field.alias or attribute}` |" in sections[name]


@pytest.mark.parametrize("page", ["flows.md", "http.md", "sql.md", "agents.md"])
def test_the_example_steps_can_be_saved(page):
    problems = problems_of(pipeline(tool("t", *examples_in(page))))
    assert [problem for problem in problems if problem.severity == "error"] == []


def test_the_example_script_adds_decimals_exactly():
    [script] = [example for example in examples_in("flows.md") if example["type"] == "script"]
    assert output(transform({"rows": [{"total": "0.10"}, {"total": "0.20"}]}), script) == "0.30"


def test_the_example_resources_and_prompt_can_be_saved():
    [document] = examples_in("resources-and-prompts.md")
    assert problems_of(document) == []


def test_the_example_document_calls_its_subflow():
    [document] = examples_in("document.md")
    assert text_of(call(document, "double_two")[0]) == "4"


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], path


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.js|\.html))`", (DOCS / "architecture.md").read_text())
    assert len(paths) > 40
    assert [path for path in paths if not any((ROOT / top / path).exists() for top in ("", "runtime", "builder"))] == []
