"""The builder (`application`) and the two gateways, as plain ASGI applications."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "builder.settings"
django.setup(set_prefix=False)

from builder import process  # noqa: E402
from builder.environment import environment  # noqa: E402
from builder.server.lifespan import WithLifespan  # noqa: E402
from builder.server.pages import pages  # noqa: E402

application = WithLifespan(pages)
external = WithLifespan(process.external, environment().external)
internal = WithLifespan(process.internal, environment().internal)
