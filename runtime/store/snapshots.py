"""Reads from the database what the gateways serve."""

import json
import logging

from runtime.document.model import Trigger
from runtime.engine.compile import compile_document
from runtime.gateway.catalog import LiveRelease, Snapshot
from runtime.gateway.mcp_server import McpServer
from runtime.store.models import Pipeline, Release, Variable

logger = logging.getLogger(__name__)


def load_snapshot(previous: Snapshot) -> Snapshot:
    """Compiles only the releases that `previous` does not have."""
    releases = {}
    for slug, release_id in Pipeline.objects.exclude(live=None).values_list("slug", "live"):
        if (known := previous.releases.get(slug)) and known.id == release_id:
            releases[slug] = known
        elif release := Release.objects.filter(pk=release_id).first():
            releases[slug] = _compile(slug, release)
    return Snapshot(releases, dict(Variable.objects.values_list("name", "value")))


def _compile(slug: str, release: Release) -> LiveRelease:
    try:
        plan = compile_document(release.document).require_plan()
        return LiveRelease(release.pk, release.pipeline_id, plan.trigger, McpServer(plan, release.number))
    except Exception as error:
        # Whatever is wrong with one release, the other pipelines go on.
        logger.error("Release %s of %s cannot be served: %s", release.number, slug, error)
        return LiveRelease(release.pk, release.pipeline_id, _gateways_of(release), None)


def _gateways_of(release: Release) -> Trigger:
    """Even a broken pipeline must look absent on a gateway that it is not on."""
    try:
        trigger = json.loads(release.text)["trigger"]
        return Trigger.model_validate({key: trigger[key] for key in ("externalApi", "internalApi") if key in trigger})
    except (ValueError, LookupError, TypeError):
        return Trigger.model_validate({"externalApi": False})
