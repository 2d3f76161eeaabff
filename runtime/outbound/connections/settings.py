"""The keys of a connection. Its form is derived from these models, and nothing in them is a template."""

import re
from email.utils import parseaddr
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

import httpx2
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo
from pydantic import field_validator as validator
from pydantic.alias_generators import to_camel

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, as_text
from runtime.document.model import matching
from runtime.document.origins import is_web_url
from runtime.outbound.connections import certificates

_SET_FOR_EACH_REQUEST = ("host", "content-length", "transfer-encoding", "connection")
_SET_BY_THE_FLOW = ("client_id", "client_secret", "redirect_uri", "state", "code_challenge", "code_challenge_method")
_CREDENTIAL_IN_QUERY = re.compile(r"(?i).*(key|token|secret|password|signature)|sig")
_USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def _as_typed(value: Json) -> Json:
    """A number is text too, and the final line break that a paste brings along is no part of a value."""
    if isinstance(value, bool | int | float):
        return as_text(value)
    if not isinstance(value, str):
        return value
    if re.search(r"\{\{\s*(secrets|vars|args|caller)\b", value):
        raise ValueError("A connection fills in no placeholder. Write the value itself: it is stored encrypted.")
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", value := value.removeprefix("\ufeff").strip("\r\n")):
        raise ValueError("Must be one line, with no control characters.")
    return value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("This is required.")
    return text.strip()


def _web_url(url: str) -> str:
    try:
        if is_web_url(url) and not re.search(r"[{}<>\\]", url) and httpx2.URL(url).port != 0:
            parts = urlsplit(url)
        else:
            raise ValueError
    except (ValueError, httpx2.InvalidURL):
        raise ValueError("Write a whole URL, such as https://api.example.com/v1.") from None
    if "@" in parts.netloc or any(_CREDENTIAL_IN_QUERY.fullmatch(name) for name, _ in parse_qsl(parts.query)):
        raise ValueError("Take the credential out of the URL, which is shown, and enter it under Authentication.")
    return url.partition("#")[0]


def _header_name(name: str) -> str:
    if name.lower() in _SET_FOR_EACH_REQUEST:
        raise ValueError(f"Toolrail sets {name} itself.")
    return name


ConnectionName = Annotated[
    str,
    matching(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", "Use 1 to 64 letters (A to Z), digits, underscores or hyphens."),
]
_Exact = Annotated[str, BeforeValidator(_as_typed), Hint.LITERAL]
_Line = Annotated[_Exact, AfterValidator(str.strip)]
_Required = Annotated[_Exact, AfterValidator(_filled)]
_Url = Annotated[_Required, AfterValidator(_web_url)]
_Pem = Annotated[str, Hint.LITERAL, Hint.MULTILINE]
_Certificates = Annotated[_Pem, AfterValidator(certificates.certificates_in)]
_PrivateKey = Annotated[_Pem, AfterValidator(certificates.private_key_in), Hint.CREDENTIAL]
_Scopes = Annotated[
    list[_Required],
    BeforeValidator(lambda scopes: scopes.split() if isinstance(scopes, str) else scopes),
    Hint.LITERAL,
    Hint.TAGS,
]
_Params = Annotated[dict[_Required, _Line], Hint.LITERAL, Hint.PAIRS]
_HEADER_NAME = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+"
HeaderName = Annotated[
    str, matching(_HEADER_NAME, "A header's name is ASCII with no spaces or colons, such as X-Api-Key.")
]
_TokenFormat = Annotated[
    Literal["form", "json"],
    Field(title="Format of token requests", description="The standard is a form. A few services take only JSON."),
]
_CA_HELP = "For a server whose certificate comes from a private authority. It is trusted beside the public ones."


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # so that no traceback or log line holds a credential


class Basic(_Model):
    model_config = ConfigDict(title="User name and password")
    type: Literal["basic"]
    username: _Line = Field(title="User name")
    password: Annotated[_Exact, Hint.CREDENTIAL] = Field("", title="Password")


class Bearer(_Model):
    model_config = ConfigDict(title="Bearer token")
    type: Literal["bearer"]
    token: Annotated[_Required, AfterValidator(lambda text: re.sub(r"(?i)^bearer +", "", text)), Hint.CREDENTIAL] = (
        Field(title="Token")
    )


class ApiKey(_Model):
    model_config = ConfigDict(title="API key")
    type: Literal["apiKey"]
    place: Literal["header", "query", "cookie"] = Field("header", alias="in", title="Sent in")
    name: _Required = Field(title="Name", description="Of the header, parameter or cookie.", examples=["X-Api-Key"])
    value: Annotated[_Required, Hint.CREDENTIAL] = Field(title="Key")

    @validator("name")
    @classmethod
    def _name_fits(cls, name: str, info: ValidationInfo) -> str:
        if info.data.get("place") != "query" and not re.fullmatch(_HEADER_NAME, name):
            raise ValueError("The name is ASCII with no spaces or colons, such as X-Api-Key.")
        return _header_name(name) if info.data.get("place") == "header" else name


class ClientCredentials(_Model):
    model_config = ConfigDict(title="OAuth2: client credentials")
    type: Literal["oauth2"]
    token_url: _Url = Field(title="Token URL")
    client_id: _Required = Field(title="Client ID")
    client_secret: Annotated[_Line, Hint.CREDENTIAL] = Field(title="Client secret")
    scopes: _Scopes = Field([], title="Scopes")
    params: _Params = Field({}, title="Parameters", description="Sent to the token URL, such as Auth0's audience.")
    token_format: _TokenFormat = "form"
    token_header: Annotated[HeaderName, AfterValidator(_header_name)] | None = Field(
        None, title="Header for the token", description="Only if it does not go in Authorization, after Bearer."
    )


class JwtBearer(_Model):
    model_config = ConfigDict(title="OAuth2: service account")
    type: Literal["jwtBearer"]
    token_url: _Url = Field(title="Token URL", examples=["https://oauth2.googleapis.com/token"])
    issuer: _Required = Field(title="Issuer", description="Google's client_email, or Salesforce's consumer key.")
    private_key: Annotated[_PrivateKey, AfterValidator(_filled)] = Field(
        title="Private key", description="In PEM form, or Google's whole JSON key file."
    )
    subject: _Line = Field("", title="Subject", description="The user to act as, if the service asks for one.")
    audience: _Line = Field(
        "", title="Audience", description="If not set, the token URL. Salesforce needs https://login.salesforce.com."
    )
    key_id: _Line = Field("", title="Key ID", description="Only if the service asks for one.")
    scopes: _Scopes = Field([], title="Scopes")
    params: _Params = Field({}, title="Parameters", description="Sent to the token URL.")


class UserAccount(_Model):
    model_config = ConfigDict(title="OAuth2: a user's account")
    type: Literal["oauth2User"]
    authorize_url: _Url = Field(title="Authorize URL")
    token_url: _Url = Field(title="Token URL")
    client_id: _Required = Field(title="Client ID")
    client_secret: Annotated[_Line, Hint.CREDENTIAL] = Field("", title="Client secret")
    scopes: _Scopes = Field([], title="Scopes")
    params: _Params = Field(
        {}, title="Parameters", description="Added to the authorize URL, such as Google's access_type: offline."
    )
    token_format: _TokenFormat = "form"
    per_user: bool = Field(
        False,
        title="Each person links their own account",
        description="Callers must then sign in. If off, an admin links one account, which every caller uses.",
    )

    @validator("params")
    @classmethod
    def _leaves_the_flow_alone(cls, params: dict[str, str]) -> dict[str, str]:
        if taken := params.keys() & {*_SET_BY_THE_FLOW, "response_type"}:
            raise ValueError(f"Toolrail sets {min(taken)} itself.")
        return params


Auth = Basic | Bearer | ApiKey | ClientCredentials | JwtBearer | UserAccount


class HttpConnection(_Model):
    model_config = ConfigDict(title="HTTP")
    type: Literal["http"]
    base_url: _Url = Field(
        title="Base URL",
        description="A step's URL is relative to it. The credentials are sent nowhere else.",
        examples=["https://api.example.com/v1"],
    )
    auth: Annotated[Auth, Field(discriminator="type")] | None = Field(None, title="Authentication")
    headers: Annotated[dict[Annotated[HeaderName, AfterValidator(_header_name)], _Line], Hint.LITERAL, Hint.PAIRS] = (
        Field({}, title="Headers", description="Sent with every request.")
    )
    ca_certificate: _Certificates = Field("", title="CA certificate", description=_CA_HELP)
    # Before the certificate, which is checked against it.
    client_key: _PrivateKey = Field("", title="Client key", description="The client certificate's private key.")
    client_certificate: _Certificates = Field(
        "", title="Client certificate", description="For a server that asks for one.", validate_default=True
    )

    @validator("client_certificate")
    @classmethod
    def _fits_its_key(cls, chain: str, info: ValidationInfo) -> str:
        if (key := info.data.get("client_key")) is None or not (chain or key):
            return chain
        if not (chain and key):
            raise ValueError("Give both the client certificate and its key, or neither.")
        return certificates.with_own_certificate_first(chain, key)

    @property
    def is_per_user(self) -> bool:
        return isinstance(self.auth, UserAccount) and self.auth.per_user


class SmtpConnection(_Model):
    model_config = ConfigDict(title="Email (SMTP)")
    type: Literal["smtp"]
    host: Annotated[
        _Required, matching(r"[\w.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", "Write the host alone, with no port.")
    ] = Field(title="Host", examples=["smtp.example.com"])
    port: int | None = Field(
        None, ge=1, le=65535, title="Port", description="If not set, the usual one: 587, 465 or 25."
    )
    security: Literal["starttls", "tls", "none"] = Field(
        "starttls", title="Security", description="Without TLS, others can read the mail and the password."
    )
    username: _Line = Field("", title="User name")
    password: Annotated[_Exact, Hint.CREDENTIAL] = Field("", title="Password")
    sender: _Required = Field(alias="from", title="From", examples=["Billing <billing@example.com>"])
    ca_certificate: _Certificates = Field("", title="CA certificate", description=_CA_HELP)

    @validator("sender")
    @classmethod
    def _is_an_address(cls, sender: str) -> str:
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(sender)[1]):
            raise ValueError("Write one address, such as billing@example.com or Billing <billing@example.com>.")
        return sender

    @property
    def port_in_use(self) -> int:
        return self.port or _USUAL_PORTS[self.security]


ConnectionSettings = HttpConnection | SmtpConnection
CONNECTION_TYPES: dict[str, type[ConnectionSettings]] = {"http": HttpConnection, "smtp": SmtpConnection}
