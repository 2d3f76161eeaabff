"""The page on which a person lets a client use a server."""

from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list
from oauth2_provider.cimd import is_cimd_client_id
from oauth2_provider.exceptions import FatalClientError, OAuthToolkitError
from oauth2_provider.oauth2_backends import _add_iss_to_redirect
from oauth2_provider.views.base import BaseAuthorizationView
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2.rfc6749 import errors

from builder.host.environment import environment
from builder.portal.directory import person_of
from builder.portal.models import Client
from builder.portal.oauth import consents, resources
from builder.portal.oauth.redirects import destination_of
from builder.portal.oauth.settings import CONSENT_LIFETIME, OFFLINE_ACCESS
from builder.portal.problems import problem
from builder.portal.request import PortalRequest
from runtime.access.caller import Caller
from runtime.access.sign_in import Audience
from runtime.gateway.mcp_server import McpServer

_NO_SIGN_IN = "The server at that URL has no Sign-in. If it needs an API key, the app's is missing or was refused."


class Authorize(BaseAuthorizationView):  # type: ignore[misc]
    """Asks every time: the toolkit's own page lets a client skip the question with `approval_prompt=auto`.

    The form posts to the page's own URL, so the request is checked again in the same way.
    """

    request: PortalRequest

    def get(self, request: PortalRequest) -> HttpResponse:
        try:
            _, self.credentials = self.validate_authorization_request(request)
        except FatalClientError as error:
            return _cannot_go_back(error.oauthlib_error, request.GET.get("client_id", ""))
        except OAuthToolkitError as error:
            return self._refuse(error.oauthlib_error.redirect_uri, error.oauthlib_error)
        self.client: Client = self.credentials["request"].client
        self.redirect_uri: str = self.credentials["redirect_uri"]
        if request.method == "POST" and "allow" not in request.POST:
            return self._refuse(self.redirect_uri, errors.AccessDeniedError(state=self.credentials["state"]))

        audiences = resources.audiences_on(request.gateway)
        if not self._named_slugs():
            return self._ask_which(audiences)
        if (slug := self._one_of(audiences)) is None:
            state = self.credentials["state"]
            unknown = errors.CustomOAuth2Error("invalid_target", description=_NO_SIGN_IN, state=state)
            return self._refuse(self.redirect_uri, unknown)
        return self._ask_or_allow(slug, audiences[slug])

    post = get

    def handle_no_permission(self) -> Any:
        # A client tries OAuth on any 401, even for a wrong key. A login would only put off saying so.
        if self._named_slugs() and self._one_of(resources.audiences_on(self.request.gateway)) is None:
            return problem(400, "This server has no Sign-in", _NO_SIGN_IN)
        return super().handle_no_permission()

    def _named_slugs(self) -> set[str | None]:
        gateway, sent = self.request.gateway, self.request.GET.getlist("resource")
        return {
            resources.slug_named_by(each, gateway) for each in sent if not resources.names_no_pipeline(each, gateway)
        }

    def _one_of(self, audiences: dict[str, Audience]) -> str | None:
        slug, *others = self._named_slugs()
        return slug if slug in audiences and not others else None

    def _ask_which(self, audiences: dict[str, Audience]) -> HttpResponse:
        """Never guessed, even from one: the client may have been sent here by somebody else's server."""
        person, query, choices = person_of(self.request.person), self.request.GET.copy(), []
        for slug in sorted(slug for slug, audience in audiences.items() if audience.scopes_of(person) is not None):
            query["resource"] = f"{self.request.gateway.public_url}/mcp/{slug}"
            choices.append({"url": query["resource"], "query": query.urlencode()})
        return self._page("which_server" if choices else "not_granted", 200 if choices else 403, choices=choices)

    def _ask_or_allow(self, slug: str, audience: Audience) -> HttpResponse:
        request, url = self.request, f"{self.request.gateway.public_url}/mcp/{slug}"
        if (held := audience.scopes_of(person_of(request.person))) is None:
            return self._page("not_granted", 403, url=url)
        scopes = resources.scopes_to_give(request.GET.get("scope", "").split(), held, audience)
        if request.method == "POST":
            # A grant that has grown since the page was drawn adds nothing unseen.
            return self._allow(audience, scopes.intersection(request.POST["allow"].split()))
        server = request.releases[slug].server
        assert server
        return self._page(
            "consent",
            url=url,
            server_name=server.name,
            **_offered(server, Caller(scopes=scopes)),
            scopes=sorted(scopes),
            shown_scopes=sorted(scopes - {OFFLINE_ACCESS}),
            days=CONSENT_LIFETIME.days,
            recheck_days=environment().openid_recheck_days,
        )

    @transaction.atomic
    def _allow(self, audience: Audience, scopes: frozenset[str]) -> HttpResponse:
        request, destination = self.request, destination_of(self.redirect_uri)
        consent = consents.give(
            request.person, self.client, audience.pipeline_id, request.gateway.name, scopes, destination
        )
        # With the client, so that its metadata document is not fetched again inside the transaction.
        given = {"consent": consent, "client": self.client, "redirect_uri": self.redirect_uri}
        uri, *_ = self.create_authorization_response(request, consent.scopes, given, allow=True)
        return self._go_to(uri)

    def _page(self, name: str, status: int = 200, **context: Any) -> HttpResponse:
        client_id = self.client.client_id
        context |= {
            "client_name": self.client.name or "An unnamed app",
            "publisher": urlsplit(client_id).netloc if is_cimd_client_id(client_id) else "",
            "destination": destination_of(self.redirect_uri),
            "redirect_uri": self.redirect_uri,
        }
        return render(self.request, f"portal/{name}.html", context, status=status)

    def _refuse(self, redirect_uri: str, error: errors.OAuth2Error) -> HttpResponse:
        uri = add_params_to_uri(redirect_uri, error.twotuples)
        # A client that checks the issuer also checks it on an error, where the toolkit leaves it out.
        return self._go_to(_add_iss_to_redirect(uri, self.request.gateway.public_url))

    def _go_to(self, uri: str) -> HttpResponse:
        """Only for an address that the toolkit has matched with the client's own."""
        return HttpResponse(status=302, headers={"Location": uri})


def _cannot_go_back(error: errors.OAuth2Error, client_id: str) -> HttpResponse:
    if isinstance(error, errors.InvalidClientIdError) and is_cimd_client_id(client_id):
        advice = (
            "Its metadata document could not be read. That must be valid, and at a public https address "
            "that Toolrail can reach. Try again, or ask whoever runs this server to look in its log."
        )
    elif isinstance(error, errors.InvalidClientIdError | errors.MissingClientIdError):
        advice = "It is not registered here, or no longer. Remove this server from the app, and add it again."
    elif isinstance(error, errors.InvalidRequestFatalError) and "redirect" not in error.description.lower():
        advice = f"Its request is not valid. {error.description}"
    else:
        advice = "It asked to send you to an address that it has not registered. Nothing has been shared with it."
    return problem(400, "This app cannot sign you in", advice)


authorize = Authorize.as_view()


def _offered(server: McpServer, caller: Caller) -> dict[str, Any]:
    """What the client could use. Unless that is only tools, it is also counted in words: `2 tools and 1 prompt`."""
    listings = {kind.name: kind.listing_for(caller) for kind in server.operations.by_method.values()}
    counts = [f"{len(listing)} {name}{pluralize(len(listing))}" for name, listing in listings.items() if listing]
    operations = [(name, each) for name, listing in listings.items() for each in listing]
    has_only_tools = len(operations) == len(listings["tool"])
    return {"operations": operations, "counts": "" if has_only_tools else get_text_list([*counts], "and")}
