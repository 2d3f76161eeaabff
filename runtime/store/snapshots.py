"""Reads from the database what the gateways serve."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from django.db.models import Q

from runtime.access.keys import KnownKey
from runtime.access.tokens import Signer
from runtime.document.model import Trigger
from runtime.engine.masking.masker import Masker
from runtime.engine.run_environment import RunEnvironment
from runtime.engine.stored_release import compile_release
from runtime.gateway.catalog import LiveRelease, Snapshot
from runtime.gateway.loopback import outside_for
from runtime.gateway.mcp_server import McpServer
from runtime.outbound.outside import Outside
from runtime.store.connections import load_connections
from runtime.store.durable.models import DurableRun
from runtime.store.models import AllowedAddress, ApiKey, Pipeline, Project, Release, Secret, Variable
from runtime.store.vault import WrongSecretKey, open_vault

logger = logging.getLogger(__name__)


def load_snapshot(previous: Snapshot | None, issuer: str, outside: Outside) -> Snapshot:
    """Compiles only the releases that `previous` does not have."""
    releases, paused = {}, set()
    pipeline_ids: dict[int, dict[str, int]] = defaultdict(dict)  # by project id and slug
    pipelines = Pipeline.objects.values_list("slug", "pk", "project", "live", "paused_at")
    for slug, pipeline_id, project_id, release_id, paused_at in pipelines:
        pipeline_ids[project_id][slug] = pipeline_id
        if paused_at:
            paused.add(slug)
        known = previous.releases.get(slug) if previous else None
        if known and known.id == release_id:
            releases[slug] = known
        elif release_id and (release := Release.objects.filter(pk=release_id).first()):
            releases[slug] = _compile(slug, project_id, release, known)

    signing_key, secrets = _decrypted(previous)
    variables: dict[int, dict[str, str]] = defaultdict(dict)
    for project_id, name, value in Variable.objects.values_list("project", "name", "value"):
        variables[project_id][name] = value
    before = previous.environments.values() if previous else ()
    connections = load_connections({each.id: each.settings for old in before for each in old.connections.values()})
    environments, all_slugs = {}, {slug for own in pipeline_ids.values() for slug in own}
    project_ids = list(Project.objects.values_list("pk", flat=True))
    for project_id in project_ids:
        signer = Signer(signing_key, issuer, pipeline_ids[project_id], all_slugs)
        own_secrets = secrets.get(project_id, {})
        named = connections.get(project_id, {})
        masker = Masker([*own_secrets.values(), *(text for each in named.values() for text in each.credentials)])
        mark = f"{signer.public_jwk['kid']}/{project_id}" if len(project_ids) > 1 else ""
        environments[project_id] = RunEnvironment(
            signer,
            outside_for(project_id, outside),
            variables[project_id],
            own_secrets,
            masker,
            connections=named,
            project_mark=mark,
        )
    outside.http.policy.allowed = AllowedAddress.pairs()
    blank = RunEnvironment(Signer(signing_key, issuer, {}, all_slugs), outside)
    may_have_questions = _may_have_questions(previous)
    return Snapshot(releases, _keys(), environments, blank, frozenset(paused), may_have_questions=may_have_questions)


def _may_have_questions(previous: Snapshot | None) -> bool:
    """A call of a release that has just been replaced may not have stored its run yet."""
    if previous and (previous.may_have_questions or any(each.has_approvals for each in previous.releases.values())):
        return True
    return DurableRun.objects.exists()


def _decrypted(previous: Snapshot | None) -> tuple[EllipticCurvePrivateKey, Mapping[int, Mapping[str, str]]]:
    """The signing key, and the secrets by project id and name."""
    try:
        vault = open_vault()
        secrets: dict[int, dict[str, str]] = defaultdict(dict)
        for secret in Secret.objects.all():
            secrets[secret.project_id][secret.name] = vault.decrypt(secret.ciphertext)
        return vault.signing_key, secrets
    except WrongSecretKey:
        if previous is None:
            raise
        # Deploys and revocations must still arrive.
        logger.error("TOOLRAIL_SECRET_KEY has been rotated. Restart with the new key to get changes to secrets.")
        return previous.blank.signer.key, {project: each.secrets for project, each in previous.environments.items()}


def _keys() -> dict[str, KnownKey]:
    pipeline_ids = defaultdict(set)
    for key_id, pipeline_id in ApiKey.objects.filter(revoked_at=None).values_list("pk", "pipelines"):
        pipeline_ids[key_id].add(pipeline_id)
    return {
        key.digest: KnownKey(
            id=key.pk,
            name=key.name,
            pipeline_ids=frozenset(pipeline_ids[key.pk]),
            scopes=frozenset(key.scopes.split()) or None,
            expires_at=key.expires_at.timestamp() if key.expires_at else None,
        )
        for key in ApiKey.objects.filter(revoked_at=None)
    }


def _compile(slug: str, project_id: int, release: Release, replaced: LiveRelease | None) -> LiveRelease:
    has_earlier_runs = _has_earlier_runs(release)
    try:
        plan, refused = compile_release(release.document)
        for line in refused:
            logger.warning("Release %s of %s needs a change in the editor. %s", release.number, slug, line)
        server = McpServer(plan, release.number, has_earlier_runs)
        if replaced and replaced.server and replaced.pipeline_id == release.pipeline_id:
            server.operations.keep_statistics_of(replaced.server.operations)
        return LiveRelease(release.pk, release.number, release.pipeline_id, project_id, plan.trigger, server)
    except Exception as error:
        # Whatever is wrong with one release, the other pipelines go on.
        logger.error("Release %s of %s cannot be served: %s", release.number, slug, error)
        return LiveRelease(release.pk, release.number, release.pipeline_id, project_id, _gateways_of(release), None)


def _has_earlier_runs(release: Release) -> bool:
    """Whose callers may hold their ids. Only a tool's run gives one out, unless it is durable only for its key."""
    earlier = DurableRun.objects.filter(pipeline=release.pipeline_id, kind="tool").exclude(release=release)
    return earlier.filter(Q(arguments_digest="") | Q(status="waiting") | Q(epoch__gt=1)).exists()


def _gateways_of(release: Release) -> Trigger:
    """Even a broken pipeline must look absent on a gateway that it is not on."""
    try:
        trigger = json.loads(release.text)["trigger"]
        return Trigger.model_validate({key: trigger[key] for key in ("externalApi", "internalApi") if key in trigger})
    except (ValueError, LookupError, TypeError):
        return Trigger.model_validate({"externalApi": False})
