from builder.pipelines.connect import recipes
from runtime.document.model import Trigger


def test_the_inspector_s_command_asks_for_its_latest_version():
    [inspector] = (each for each in recipes("a", "http://localhost/mcp/a", Trigger()) if each.client == "MCP Inspector")
    assert inspector.text.startswith("npx @modelcontextprotocol/inspector@latest ")
