"""Sets Django up once for many servers, before any of their settings are known. See `fork_server.py`."""

import importlib
import os

# Everything else is imported inside the functions, so that the process that forks commands stays without settings.
_SETTINGS = "builder.host.settings"
_MODULES = [
    "builder.cli",
    "builder.management.commands.serve",
    "builder.host.api_urls",
    "builder.host.pages",
    "builder.portal.handler",
    "builder.portal.urls",
]


def suits(arguments, environment):
    """Single sign-on installs more apps. Other commands are left to show that they import all that they need."""
    is_warmed = arguments[:1] in (["serve"], ["shell"])  # The tests' own scripts run in the shell.
    return is_warmed and not any(name.startswith("TOOLRAIL_OIDC_") for name in environment)


def warm_up(unused_folder):
    os.environ.update(DJANGO_SETTINGS_MODULE=_SETTINGS, TOOLRAIL_DATA_DIR=str(unused_folder))
    import django
    from django.conf import settings
    from django.db.migrations.loader import MigrationLoader
    from django.template.loader import get_template
    from django.urls import get_resolver

    from builder.host.environment import environment

    django.setup()
    for module in _MODULES:
        importlib.import_module(module)
    MigrationLoader(None)
    assert get_resolver().reverse_dict
    templates = settings.ASSETS_DIR / "templates"
    for file in templates.rglob("*.html"):
        get_template(file.relative_to(templates).as_posix())
    assert environment.cache_info().hits == 0, "A module read the environment as it was imported."
    del os.environ["TOOLRAIL_DATA_DIR"]


def take_settings():
    """In the forked process, from its own environment."""
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.db import connections

    from builder.host.environment import environment

    environment.cache_clear()
    try:
        module = importlib.reload(importlib.import_module(_SETTINGS))
    except ImproperlyConfigured:
        return  # The command finds the same fault, and reports it.
    for name in filter(str.isupper, vars(module)):
        setattr(settings, name, getattr(module, name))
    del connections["default"]
    connections.settings = connections.configure_settings(settings.DATABASES)
