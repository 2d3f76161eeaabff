import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import require

HERE = Path(__file__).parent


@pytest.fixture
def node():
    program = require(shutil.which("node"), "Node.js")
    require((HERE / "node_modules").is_dir(), "the MCP conformance suite")
    return lambda *arguments: subprocess.run(
        [program, *arguments], cwd=HERE, capture_output=True, text=True, timeout=300
    )
