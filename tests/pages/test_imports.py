import subprocess
import sys

from tests.support.installation import ROOT, inherited_environment

SERVE_A_PAGE = """
import sys, django
django.setup()
import builder.management.commands.serve, builder.host.pages, builder.host.urls, runtime.steps.registry
from django.template.loader import get_template
runtime.steps.registry.step_types()
get_template("base.html")
print(*sys.modules)
"""
ONLY_WHEN_USED = {"dbos", "sqlalchemy", "psycopg", "pydantic_monty", "rest_framework", "requests", "allauth"}


def test_large_libraries_are_not_imported_until_they_are_used(tmp_path):
    settings = {"DJANGO_SETTINGS_MODULE": "builder.host.settings", "TOOLRAIL_DATA_DIR": str(tmp_path)}
    command, environment = [sys.executable, "-c", SERVE_A_PAGE], inherited_environment() | settings
    imported = subprocess.run(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "runtime.store.durable.keeper" in imported.split()
    assert ONLY_WHEN_USED.intersection(imported.split()) == set()
