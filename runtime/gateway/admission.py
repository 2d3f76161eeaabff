"""Decides whether a request may reach a pipeline, and as whom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from runtime.access.authentication import Authenticator, NotAuthenticated
from runtime.access.credentials import without_credentials
from runtime.access.key_sets import KeySets
from runtime.access.keys import KnownKey
from runtime.document.trigger_variables import issuer_of, scope_prefix_of
from runtime.engine.run_environment import RunEnvironment
from runtime.gateway.catalog import Catalog, LiveRelease, Snapshot
from runtime.gateway.cors import allowed_origin
from runtime.gateway.mcp_server import McpServer
from runtime.gateway.oauth import ProtectedResource, key_required, lacks_scopes, only_this_machine
from runtime.gateway.peers import is_from_this_machine
from runtime.gateway.refusals import Refusal, not_found
from runtime.gateway.request import FROM_INSIDE, OUTER_IDENTITIES, OUTER_PERSON, GatewayRequest
from runtime.outbound.relaying import PROJECT_HEADER, is_other_project


@dataclass(slots=True)
class Admission:
    release: LiveRelease
    server: McpServer
    resource: ProtectedResource
    environment: RunEnvironment
    is_modern: bool
    key: KnownKey | None = None

    def require_scopes(self, scopes: Sequence[str]) -> None:
        plan, caller = self.server.plan, self.environment.caller
        if caller.holds(scopes):
            return
        needed = list(scopes)
        # No new token makes up for a key that lacks a scope, so the client is not sent to get one.
        if self.key and self.key.scopes is not None and not self.key.scopes.issuperset(needed):
            raise lacks_scopes(needed)
        # Before 2026-07-28 a client asks for just the scopes that it is told, and would lose those that it has.
        kept = () if self.is_modern else plan.scopes.intersection(caller.scopes or ())
        raise self.resource.insufficient_scope(needed, kept)


@dataclass(frozen=True)
class AdmissionPolicy:
    name: Literal["external", "internal"]
    public_url: str
    catalog: Catalog
    key_sets: KeySets

    def release(self, slug: str, snapshot: Snapshot | None) -> LiveRelease:
        release = snapshot.releases.get(slug) if snapshot else None
        if release and release.is_on(self.name):
            return release
        raise not_found()

    def resource(self, slug: str, release: LiveRelease) -> ProtectedResource:
        snapshot = self.catalog.snapshot
        variables = snapshot.environment_of(release.project_id).variables if snapshot else {}
        url, trigger = f"{self.public_url}/mcp/{slug}", release.trigger
        if trigger.sign_in:
            return ProtectedResource(url, self.public_url, has_sign_in=True)
        return ProtectedResource(url, issuer_of(trigger, variables), scope_prefix_of(trigger, variables))

    async def admit(self, slug: str, request: GatewayRequest) -> Admission:
        """Runs for each request, and again for an open stream whenever anything changes."""
        headers, stand_in = request.headers, request.scope.get(FROM_INSIDE)
        snapshot = await self.catalog.ready()
        release = self.release(slug, snapshot)
        allowed_origin(headers, release.trigger, self.public_url)
        # Before authentication, so that a server paused over a leaked key does not confirm which keys work.
        if slug in snapshot.paused:
            message = "This server has been paused by its owners. Try again later."
            raise Refusal(503, message, {"Retry-After": "60"}, reason="paused")
        if release.server is None:
            raise Refusal(503, "This server's release could not be loaded. The cause is in Toolrail's log.")
        resource, environment = self.resource(slug, release), snapshot.environment_of(release.project_id)
        if stand_in:
            caller = replace(stand_in, gateway=self.name, headers=without_credentials(headers.joined()))
            return Admission(release, release.server, resource, environment.for_caller(caller), request.is_modern)
        if self.name == "external" and release.trigger.refuses_other_machines and not is_from_this_machine(request):
            raise only_this_machine()
        if release.trigger.is_open and is_other_project(headers.get(PROJECT_HEADER, ""), environment.project_mark):
            if self.name == "internal":
                raise not_found()
            if release.trigger.refuses_other_machines:
                raise only_this_machine()
        authenticator = Authenticator(
            snapshot.keys,
            environment.signer,
            self.key_sets,
            environment.variables,
            self.name,
            self.public_url,
            snapshot.sign_ins,
        )
        try:
            caller, key = await authenticator.authenticate(slug, release.trigger, headers.joined())
        except NotAuthenticated as refused:
            if refused.wanted == "key":
                raise key_required(refused.was_sent) from None
            raise resource.token_required(refused.was_sent, release.server.plan.scopes) from None
        if key:
            self.catalog.note_use(key)
        if person := request.scope.get(OUTER_PERSON):
            caller = replace(caller, outer_person=person)
        if identities := request.scope.get(OUTER_IDENTITIES):
            caller = replace(caller, outer_identities=identities)
        return Admission(release, release.server, resource, environment.for_caller(caller), request.is_modern, key)
