"""The `toolrail` command, which is also `manage.py`."""

import atexit
import gc
import os
import sys
from importlib.metadata import version

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from builder.host.environment import environment

OBJECTS_PER_COLLECTION = 20_000
_USAGE = """\
Usage: toolrail COMMAND [--help]

  serve              Run the builder and the gateways
  apply FILE...      Deploy pipeline documents
  export SLUG        Print a pipeline's document
  lint FILE...       Check documents, without a database
  verify FILE...     Run documents' saved tests, without a database
  schema             Print the JSON Schema of documents
  openapi FILE       Print a document made from an OpenAPI description
  mcp-import URL     Print a document whose tools call those of an MCP server
  key                Make, list and revoke API keys
  secret, var        Set, list and delete secrets and variables
  connection         Set, show, list and delete connections to other systems
  egress             Allow, list and remove private addresses that flows may reach
  samples            Run stand-ins for the systems that the examples call
  token              Make, list and revoke tokens for the API
  user               Manage people, their roles and their groups
  project            Manage projects and their members
  restored           Pause the pipelines that have waiting runs, after a restore
  createsuperuser    Make an admin
"""


def main() -> None:
    # At Python's 700, imports and the calls in flight have their objects scanned again and again.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Collecting at exit frees nothing that the system would not.
    os.environ["DJANGO_SETTINGS_MODULE"] = "builder.host.settings"
    if sys.argv[1:] in ([], ["--help"], ["-h"], ["help"]):
        print(_USAGE, end="")
    elif sys.argv[1:] in (["--version"], ["version"]):
        print(version("toolrail"))
    else:
        try:
            environment()
            # Django finds a command by the name of its module, which cannot have a hyphen.
            command = "mcp_import" if sys.argv[1] == "mcp-import" else sys.argv[1]
            execute_from_command_line(["toolrail", command, *sys.argv[2:]])
        except ImproperlyConfigured as error:
            sys.exit(str(error))
