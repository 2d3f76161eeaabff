"""Another package adds a step type, written as the guide shows."""

import re
import shutil

from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, container, pipeline, step, tool
from tests.support.installation import ROOT, Installation

CRASHING_STEP = """
class Crash(Shout):
    type = "crash"

    async def run(self, settings, context):
        raise RuntimeError("a private detail")
"""


def test_a_package_adds_steps_and_its_faults_break_no_other_pipeline(tmp_path):
    package = tmp_path / "packages"
    (package / "acme-1.dist-info").mkdir(parents=True)
    (package / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    entries = "".join(f"{name.lower()} = acme:{name}\n" for name in ("Shout", "Fallback", "Crash", "Missing"))
    (package / "acme-1.dist-info/entry_points.txt").write_text(f"[toolrail.steps]\n{entries}")
    guide = (ROOT / "docs/custom-steps.md").read_text()
    (package / "acme.py").write_text("\n".join([*re.findall(r"```python\n(.*?)```", guide, re.DOTALL), CRASHING_STEP]))
    toolrail = Installation(tmp_path, PYTHONPATH=str(package))
    shouts = container("fallback", first=[step("shout", text="")], second=[step("shout", text="{{ args.a }}")])
    loud = pipeline(tool("t", shouts), tool("c", step("crash", text="")), slug="loud")
    toolrail.migrated().run("apply", toolrail.file(loud), toolrail.file(pipeline(ECHO, slug="plain")))

    with toolrail.serving():
        assert text_of(call_tool(f"{toolrail.external}/mcp/loud", "t", {"a": "hi"})) == "HI!"
        crashed = text_of(call_tool(f"{toolrail.external}/mcp/loud", "c"))
    assert crashed.startswith("internal_error")
    assert "a private detail" not in crashed
    assert "a private detail" in toolrail.log

    shutil.rmtree(package)
    with toolrail.serving():
        assert call_tool(f"{toolrail.external}/mcp/loud", "t").status_code == 503
        assert call_tool(f"{toolrail.internal}/mcp/loud", "t").status_code == 404
        assert text_of(call_tool(f"{toolrail.external}/mcp/plain", "echo")) == "{}"
    assert "There is no step type fallback" in toolrail.log
