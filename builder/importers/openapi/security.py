"""Finds the credentials that an operation needs, and how each is sent."""

import re

from builder.importers.common.names import claim_name
from builder.importers.openapi import swagger
from builder.importers.openapi.description import Description, is_on, list_at, object_at, text_at, texts_at
from builder.importers.openapi.names import constant_name
from builder.importers.openapi.outcomes import BEARER, Credential, Unusable
from builder.importers.openapi.parameters import require_token
from builder.importers.openapi.servers import whole_url
from builder.importers.openapi.sign_in import SignIn
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten

# Lower is preferred. A token that a person must sign in for expires, so other supported schemes come first.
_RANKS = {"key": 0, "basic": 0, "bearer": 0, "client": 0, "user": 1, "undefined": 2, "other": 3}
# Headers that descriptions list as parameters, though they hold the caller's own credential.
_KEY_HEADER = re.compile(r"(?i)(.*[-_])?(api[-_]?(key|token|secret)|subscription[-_]key)")
_TOKEN_HEADER = re.compile(r"(?i)(x[-_])?((auth|access|oauth|bearer)[-_]?)?token")


class Security:
    def __init__(self, description: Description, base_url: str, bearer: bool = False) -> None:
        self._description = description
        self._base_url = base_url
        self._bearer = bearer
        root = description.root
        self._written = object_at(root, "securityDefinitions") | object_at(root.get("components"), "securitySchemes")
        self._taken: set[str] = set()
        self._keys = {name: claim_name(constant_name(name) or "KEY", self._taken) for name in self._written}
        # A header that a scheme names has one secret, also where an operation lists it as a parameter.
        self._header_keys = {
            text_at(scheme, "name").lower(): key
            for name, key in self._keys.items()
            if _kind(scheme := self._scheme(name)) == "key" and text_at(scheme, "in").lower() == "header"
        }
        self._header_keys["authorization"] = claim_name("AUTHORIZATION", self._taken)

    def sign_in(self, operation: JsonObject) -> SignIn:
        owner = operation if isinstance(operation.get("security"), list) else self._description.root
        options = [option for option in list_at(owner, "security") if isinstance(option, dict) and option]
        option = min(options, key=lambda option: max(_RANKS[_kind(self._scheme(name))] for name in option), default={})
        if {} in list_at(owner, "security") and any(_kind(self._scheme(name)) == "other" for name in option):
            option = {}
        sign_in = SignIn()
        for name in option:
            self._add(sign_in, name, texts_at(option, name))
        headers = [each for each in operation["parameters"] if each["in"] == "header"]
        asks = any(each["name"].lower() == "authorization" for each in headers)
        if asks and not sign_in.auth and not sign_in.has_header("authorization"):
            self._add_header(sign_in, "Authorization")
        if self._bearer and not sign_in.credentials:
            sign_in.auth = {"type": "bearer", "token": BEARER}
        is_secured = bool(sign_in.credentials)
        for name, is_required in ((each["name"], is_on(each, "required")) for each in headers):
            if sign_in.has_header(name):
                continue
            if _TOKEN_HEADER.fullmatch(name) and (token := sign_in.auth.get("token")):
                sign_in.keys["header", name] = token
            elif is_required and (_KEY_HEADER.fullmatch(name) or (is_secured and _TOKEN_HEADER.fullmatch(name))):
                self._add_header(sign_in, name)
        return sign_in

    def _add_header(self, sign_in: SignIn, name: str) -> None:
        require_token(name, "header")
        if name.lower() not in self._header_keys:
            self._header_keys[name.lower()] = claim_name(constant_name(name), self._taken)
        sign_in.keys["header", name] = Credential(self._header_keys[name.lower()], _header_purpose(name))

    def _scheme(self, name: str) -> JsonObject:
        try:
            return swagger.security_scheme(self._description.resolved(self._written.get(name), "A security scheme"))
        except Unusable:
            return {}

    def _add(self, sign_in: SignIn, name: str, scopes: list[str]) -> None:
        def credential(purpose: str, suffix: str = "") -> Credential:
            return Credential(self._keys[name] + suffix, purpose)

        scheme, shown = self._scheme(name), shorten(name, 80)
        kind = _kind(scheme)
        token_url = whole_url(_token_url(scheme), self._base_url + "/")
        if kind == "undefined":
            sign_in.notes.append(f"The security scheme {shown} is not defined, so nothing is sent for it.")
        elif kind == "other":
            method = shorten(text_at(scheme, "scheme") or text_at(scheme, "type"), 40)
            raise Unusable(f"It needs {method} authentication ({shown}), which the HTTP step does not have.")
        elif kind == "key":
            place, purpose = _place_of_key(scheme)
            sign_in.keys[place, text_at(scheme, "name")] = credential(purpose)
        elif sign_in.auth:
            sign_in.notes.append(f"The header Authorization is already in use, so nothing is sent for {shown}.")
        elif kind == "basic":
            sign_in.auth = {
                "type": "basic",
                "username": credential("The user name, for Basic authentication.", "_USERNAME"),
                "password": credential("The password, for Basic authentication.", "_PASSWORD"),
            }
        elif kind == "client" and token_url:
            sign_in.auth = {
                "type": "oauth2",
                "tokenUrl": token_url,
                "clientId": credential("The OAuth2 client ID.", "_CLIENT_ID"),
                "clientSecret": credential(f"The OAuth2 client secret, for {_token_url(scheme)}.", "_CLIENT_SECRET"),
            }
            sign_in.scopes = scopes
        else:
            purpose = "The bearer token." if kind == "bearer" else "An OAuth2 access token. It is not renewed for you."
            sign_in.auth = {"type": "bearer", "token": credential(purpose)}


def _token_url(scheme: JsonObject) -> str:
    return text_at(object_at(scheme, "flows").get("clientCredentials"), "tokenUrl")


def _kind(scheme: JsonObject) -> str:
    kind, method = text_at(scheme, "type").lower(), text_at(scheme, "scheme").lower()
    if kind == "http":
        return method if method in ("basic", "bearer") else "other"
    if kind in ("oauth2", "openidconnect"):
        return "client" if _token_url(scheme) else "user"
    return {"apikey": "key", "": "undefined"}.get(kind, "other")


def _place_of_key(scheme: JsonObject) -> tuple[str, str]:
    """Where an API key is sent, and the words that ask for it."""
    name, place = text_at(scheme, "name"), text_at(scheme, "in").lower()
    if place == "query" and name:
        return place, f"The API key, sent as the query parameter {shorten(name, 80)}."
    require_token(name, "cookie" if place == "cookie" else "header")
    return (place, f"The value of the cookie {name}.") if place == "cookie" else ("header", _header_purpose(name))


def _header_purpose(name: str) -> str:
    return f"The whole value of the header {name}."
