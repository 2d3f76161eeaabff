"""The keys of a pipeline document, with their defaults, labels and limits.

A document is stored and edited as the plain JSON that its author wrote, so that an export
gives the same bytes back. These models are the typed view of it, and forms are derived from them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

from runtime.document import limits
from runtime.document.hints import Hint
from runtime.document.jsontext import JsonObject
from runtime.document.part import Part
from runtime.document.public_keys import PRIVATE, is_private
from runtime.document.saved_tests import SavedTests

FORMAT = 1
SWITCHES = ("sign_in", "api_key", "external_jwt", "token_jwt")


@dataclass(frozen=True)
class _Matching(AfterValidator):
    pattern: str

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonObject:
        return handler(schema) | {"pattern": f"^(?:{self.pattern})$"}


def matching(pattern: str, rule: str) -> AfterValidator:
    expression = re.compile(pattern)

    def check(text: str) -> str:
        if not expression.fullmatch(text):
            raise ValueError(rule)
        return text

    return _Matching(check, pattern)


Slug = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9_-]{0,63}",
        "Use 1 to 64 lower-case letters, digits, hyphens or underscores, starting with a letter or digit.",
    ),
]
ToolName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_.-]{1,128}",
        "Use 1 to 128 letters (A to Z), digits, underscores, dots or hyphens, such as search_web.",
    ),
]
# Shorter than a tool's, because history's column of 128 characters also holds the kind.
OperationName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_.-]{1,100}",
        "Use 1 to 100 letters (A to Z), digits, underscores, dots or hyphens, such as refund_policy.",
    ),
]
ArgumentName = Annotated[
    str,
    matching(r"[A-Za-z0-9_.-]{1,128}", "Use 1 to 128 letters (A to Z), digits, underscores, dots or hyphens."),
]
StepName = Annotated[
    str,
    matching(
        r"(?!(true|false|null|in)$)[A-Za-z_][A-Za-z0-9_]{0,63}",
        "Use up to 64 letters (A to Z), digits or underscores, not starting with a digit, "
        "and not true, false, null or in.",
    ),
]
FlowName = Annotated[str, matching(r"[^\x00-\x1f]{1,128}", "A flow's name is one line of 1 to 128 characters.")]
OutputPath = Annotated[
    str,
    matching(r"(?:[^.\[\]]+|\[(?:\d+|\*)?\])(?:\.[^.\[\]]+|\[(?:\d+|\*)?\])*", "Write a path such as body.token."),
]
# The scope-token of RFC 6749, which is also what a WWW-Authenticate header can carry.
SCOPE_PATTERN = r"[!#-\[\]-~]{1,256}"
Scope = Annotated[
    str,
    matching(SCOPE_PATTERN, "A scope is plain ASCII with no spaces, quotes or backslashes, such as read:web."),
]
# For values that are pasted from a provider's console and compared exactly, so stray spaces would break them.
Trimmed = Annotated[str, AfterValidator(str.strip)]
Algorithm = Literal["ES256", "ES384", "ES512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "EdDSA"]


def _not_private(text: str) -> str:
    # This is checked in the model, and not at deploy time, so that even a draft cannot store a private key.
    if text and is_private(text):
        raise ValueError(PRIVATE)
    return text


class SignInGrant(Part):
    group: Trimmed = Field(title="Group")
    scopes: Annotated[list[Scope], Hint.TAGS] = Field([], title="Scopes")


class Trigger(Part):
    server_name: str = Field("", title="Server Name", description="Shown to clients. Renaming never moves the URL.")
    description: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Description", description="A short text that identifies the server."
    )
    instructions: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Instructions", description="Guidance for the model, sent to clients."
    )
    timeout_ms: int = Field(
        30_000,
        ge=1,
        le=limits.TIMEOUT_MS,
        title="Maximum Timeout",
        description="Milliseconds until the reply, OnException included. At most 900000.",
    )
    max_request_mb: float = Field(
        5, ge=1, le=limits.REQUEST_MB, title="Maximum Request Size (MB)", description="From 1 to 5."
    )
    external_api: bool = Field(True, title="External API", description="Served on the external gateway.")
    internal_api: bool = Field(False, title="Internal API", description="Served on the internal gateway.")
    api_key: bool = Field(False, title="API Key", description="Callers send a key in the header apikey or x-api-key.")
    external_jwt: bool = Field(
        False, title="External JWT", description="Callers send a token from your identity provider."
    )
    jwks_url: Trimmed = Field(
        "", title="JWKS URL", description="Where the provider publishes its keys. Left empty, the Issuer is asked."
    )
    public_key: Annotated[str, AfterValidator(_not_private), Hint.MULTILINE] = Field(
        "", title="Public Key", description="In place of a key set: a PEM key, a PEM certificate or a JWK."
    )
    algorithm: Algorithm | None = Field(
        None, title="JWS Algorithm (JWA)", description="Not set, a key set's key decides it, and a Public Key is ES256."
    )
    issuer: Trimmed = Field("", title="Issuer", description="Must equal the token's iss. OAuth clients sign in there.")
    audience: Trimmed = Field(
        "", title="Audience", description="Must be in the token's aud. Left empty, it is this pipeline's URL or slug."
    )
    scope_claims: Annotated[list[Trimmed], Hint.TAGS] = Field(
        [], title="Scope claims", description="More claims whose values count as scopes, such as roles."
    )
    scope_prefix: Trimmed = Field(
        "", title="Scope prefix", description="Put before each scope that clients are told to ask the provider for."
    )
    token_jwt: bool = Field(False, title="Token JWT", description="Callers send a token from a Generate JWT step.")
    sign_in: bool = Field(
        False, title="Sign-in", description="People log in and consent in a browser. A client needs only the URL."
    )
    sign_in_grants: list[SignInGrant] = Field(
        [], title="Who may sign in", description="With none, the project's editors and admins may, with every scope."
    )
    access_mode: Literal["all", "any"] = Field(
        "all",
        title="Callers must pass",
        description="With any one, people who sign in and bots with a key share the server.",
    )
    allow_anonymous: bool = Field(
        False, title="Allow anyone", description="With no credential required, other machines may call too."
    )
    documentation: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Documentation", description="Markdown for the team. Never sent to clients."
    )
    rate_limit_per_minute: int = Field(
        6000, ge=0, title="Rate limit", description="Calls a minute for each caller. 0 is off."
    )
    allowed_origins: Annotated[list[str], Hint.TAGS] = Field(
        [], title="Allowed origins", description="Web pages that may call, such as https://app.example.com."
    )
    record_payloads: bool = Field(
        True, title="Record payloads", description="Off keeps only names, status and timing in run history."
    )
    portable_schemas: bool = Field(
        False,
        title="Portable schemas",
        description="Lists each schema in a form that strict clients accept. Calls still meet the full one.",
    )

    @property
    def switches_on(self) -> list[str]:
        switches = {
            "API key": self.api_key,
            "External JWT": self.external_jwt,
            "Token JWT": self.token_jwt,
            "Sign-in": self.sign_in,
        }
        return [label for label, is_on in switches.items() if is_on]

    @property
    def ways_in(self) -> list[tuple[str, ...]]:
        """Each is the switches that together let a caller in. An open server has one way, with none."""
        on = tuple(switch for switch in SWITCHES if getattr(self, switch))
        return [(switch,) for switch in on] if on and self.access_mode == "any" else [on]

    @property
    def key_source(self) -> Literal["jwksUrl", "publicKey", "issuer"]:
        """The field that gives the keys of an External JWT."""
        return "jwksUrl" if self.jwks_url else "publicKey" if self.public_key.strip() else "issuer"

    @property
    def required_algorithm(self) -> Algorithm | None:
        """None where each key of a key set decides its own."""
        return self.algorithm or ("ES256" if self.key_source == "publicKey" else None)

    @property
    def takes_tokens(self) -> bool:
        return self.external_jwt or self.token_jwt or self.sign_in

    @property
    def is_open(self) -> bool:
        return not (self.api_key or self.takes_tokens)

    @property
    def open_to(self) -> Literal["anyone", "internal", "machine", "nobody"]:
        """The widest audience that may call without a credential."""
        if not self.is_open:
            return "nobody"
        if self.external_api and self.allow_anonymous:
            return "anyone"
        return "internal" if self.internal_api else "machine" if self.external_api else "nobody"

    @property
    def refuses_other_machines(self) -> bool:
        """Whether the external gateway accepts only requests from this machine."""
        return self.external_api and self.is_open and not self.allow_anonymous


def switches_in_words(switches: Iterable[str]) -> str:
    return " and ".join(str(Trigger.model_fields[switch].title) for switch in switches)


class Step(Part):
    type: str
    name: StepName | None = Field(None, title="Name")
    settings: JsonObject = Field({}, alias="with")
    when: Annotated[str, Hint.CEL] = Field(
        "", title="Run only when", description="A CEL condition, such as args.limit > 10. False skips the step."
    )
    continue_on_error: bool = Field(
        False, title="Continue on error", description="If this step fails, the flow goes on with the same message."
    )
    disabled: bool = Field(False, title="Disabled", description="The step is skipped.")
    note: Annotated[str, Hint.MULTILINE] = Field("", title="Note")
    sensitive: Annotated[list[OutputPath], Hint.TAGS] = Field(
        [], title="Sensitive output", description="Paths such as body.token, masked in history. * is all of it."
    )
    flows: dict[FlowName, list["Step"]] = {}


class Flows(Part):
    on_process: list[Step] = []
    on_exception: list[Step] = []


class Route(Part):
    flows: Flows = Flows()


class Annotations(Part):
    title: str | None = None
    read_only_hint: bool | None = Field(None, title="Read-only")
    destructive_hint: bool | None = Field(None, title="Destructive")
    idempotent_hint: bool | None = Field(None, title="Idempotent")
    open_world_hint: bool | None = Field(None, title="Open world")


class Tool(Route):
    name: ToolName = Field(title="Name", description="What the model calls. snake_case works best, such as search_web.")
    title: str = Field("", title="Title", description="A name for people, shown by some clients.")
    description: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Description", description="Tells the model what the tool does and when to use it."
    )
    scopes: Annotated[list[Scope], Hint.TAGS] = Field(
        [], title="Scopes", description="Callers need all of them. Enter or Tab adds one."
    )
    input_schema: JsonObject | None = Field(None, title="Input Schema")
    output_schema: JsonObject | None = Field(None, title="Output Schema")
    annotations: Annotations = Annotations()
    aliases: Annotated[list[ToolName], Hint.TAGS] = Field(
        [], title="Aliases", description="Former names: callable, but not listed."
    )
    timeout_ms: int | None = Field(
        None,
        ge=1,
        le=limits.WAITING_SECONDS * 1000,
        title="Timeout (ms)",
        description="Replaces the trigger's timeout for this tool. At most 15 minutes, or 30 days in the background.",
    )
    background: bool = Field(
        False,
        title="Run in the background",
        description="For long work. The call outlives restarts, and the agent comes back for its result.",
    )
    idempotency_key: Annotated[str, Hint.CEL] = Field(
        "",
        title="Idempotency key",
        description="Such as args.orderId. For 24 hours, a caller who repeats it gets the first call's result.",
    )
    finish_on_disconnect: bool = Field(
        False,
        title="Finish on disconnect",
        description="The flow runs to its end even if the client hangs up or cancels.",
    )
    tests: SavedTests = []


class Resource(Route):
    name: OperationName = Field(title="Name", description="Identifies it, such as refund_policy.")
    title: str = Field("", title="Title", description="A name for people, shown by some clients.")
    description: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Description", description="Tells the model what the resource holds."
    )
    uri: Trimmed = Field(
        title="URI", description="Such as docs://refund-policy. In orders://{id}, the flow reads the id as args.id."
    )
    mime_type: Annotated[
        str, matching(r"([A-Za-z0-9_.+-]+/[A-Za-z0-9_.+-]+( *;[ -~]*)?)?", "Write a media type, such as text/markdown.")
    ] = Field("", title="Media type", description="Such as text/markdown. Left empty, the content decides.")
    scopes: Annotated[list[Scope], Hint.TAGS] = Field(
        [], title="Scopes", description="Callers need all of them. Enter or Tab adds one."
    )
    completions: dict[str, list[str]] = Field(
        {}, title="Completions", description="The values that clients offer for each variable."
    )
    tests: SavedTests = []


class PromptArgument(Part):
    name: ArgumentName = Field(title="Name")
    description: str = Field("", title="Description")
    required: bool = Field(False, title="Required")


class Prompt(Route):
    name: OperationName = Field(title="Name", description="What people pick in their client, such as draft_reply.")
    title: str = Field("", title="Title", description="A name for people, shown by some clients.")
    description: Annotated[str, Hint.MULTILINE] = Field(
        "", title="Description", description="Tells people what the prompt is for."
    )
    arguments: list[PromptArgument] = Field([], max_length=limits.PROMPT_ARGUMENTS, title="Arguments")
    scopes: Annotated[list[Scope], Hint.TAGS] = Field(
        [], title="Scopes", description="Callers need all of them. Enter or Tab adds one."
    )
    completions: dict[str, list[str]] = Field(
        {}, title="Completions", description="The values that clients offer for each argument."
    )
    tests: SavedTests = []


# Each has a name, a title, a description, scopes, tests and flows.
Definition = Tool | Resource | Prompt


class Disconnected(Route):
    label: str = ""
    tool: Tool | None = None
    resource: Resource | None = None
    prompt: Prompt | None = None

    @model_validator(mode="after")
    def _has_one_owner(self) -> Self:
        if sum(owner is not None for owner in (self.tool, self.resource, self.prompt)) > 1:
            raise ValueError("Give at most one of tool, resource and prompt.")
        return self


class Document(Part):
    json_schema: str = Field("", alias="$schema", description="Where an editor finds the schema of this file.")
    format: int = FORMAT
    slug: Slug
    trigger: Trigger | None = None
    steps: list[Step] = []
    tools: list[Tool] = []
    resources: list[Resource] = []
    prompts: list[Prompt] = []
    default_route: Route = Route()
    subflows: dict[ToolName, Route] = {}
    disconnected: list[Disconnected] = []
