import asyncio
import hashlib
import importlib
import re
from collections.abc import Iterable
from email.headerregistry import Address
from typing import Annotated

from pydantic import BeforeValidator, Field

from runtime.document import limits
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import Problem
from runtime.outbound.connections.settings import ConnectionName, SmtpConnection
from runtime.outbound.mail import Mail, address_in, compose, entries_in, one_line, sender_of
from runtime.outbound.transport import EgressDenied
from runtime.steps.base import Settings, StepContext, StepError, StepType
from runtime.steps.files import file_in, zip_described

_HEADERS = {"to": "To", "cc": "Cc", "bcc": "Bcc", "replyTo": "Reply-To"}
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_ADMINS_VALUE = re.compile(r"\{\{\s*(vars|secrets)\.\w+\s*\}\}")
_BASE64 = re.compile(r"[\w+/=\r\n-]{100,}")


_Optional = Annotated[
    str, BeforeValidator(lambda value: "" if value is None else as_text(value), json_schema_input_type=Json)
]


class EmailSettings(Settings):
    connection: Annotated[ConnectionName, Hint.LITERAL, Hint.SMTP_CONNECTION] = Field(title="Connection")
    to: Json = Field(
        title="To",
        description="Separate addresses with commas. A {{ value }} gives one address, unless it is a list.",
        examples=["{{ caller.claims.email }}"],
    )
    cc: Json = Field(None, title="Cc")
    subject: _Optional = Field("", title="Subject")
    text: Annotated[_Optional, Hint.MULTILINE] = Field("", title="Text")
    html: Annotated[_Optional, Hint.MULTILINE, Hint.HTML] = Field(
        "", title="HTML", description="Each {{ value }} is escaped. {{ raw(value) }} is not."
    )
    attachments: Json = Field(
        None,
        title="Attachments",
        description="A file from Serialize or HTTP Request, or a list of files.",
        examples=["{{ message }}"],
    )
    bcc: Json = Field(None, title="Bcc")
    reply_to: Json = Field(None, title="Reply to")


class Email(StepType):
    type = "email"
    label = "Email"
    description = "Sends an email, with any attachments."
    keywords = ("mail", "e-mail", "smtp", "notify", "send", "attachment", "gmail", "outlook")
    output = "`messageId`. It fails with `email_error` or `egress_denied`."
    output_keys = {"messageId": "string"}
    group = "Systems"
    settings = EmailSettings
    icon = "mail"
    colour = "teal"

    async def run(self, settings: EmailSettings, context: StepContext) -> JsonObject:
        from runtime.outbound import smtp

        connection = context.named_connection(settings.connection, SmtpConnection).settings
        try:
            mail = await asyncio.to_thread(_mail_of, settings, context.written, connection)
        except ValueError as error:
            raise StepError("email_error", str(error)) from None
        try:
            await smtp.send(context.outside.http, connection, mail)
        except EgressDenied as error:
            raise StepError("egress_denied", str(error)) from None
        except smtp.MailError as error:
            failure = StepError("email_error", str(error), {"status": error.status, "refused": error.refused})
            raise failure.with_unknown_outcome() if error.outcome_unknown else failure from None
        return {"messageId": mail.id}

    def summary(self, settings: JsonObject) -> str:
        to = settings.get("to")
        return f"to {', '.join(map(as_text, to if isinstance(to, list) else [to]))}" if to else ""

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        for key in _HEADERS:
            if "{{" not in as_text(written := settings.get(key)):
                try:
                    _addresses_in(written, written)
                except ValueError as error:
                    yield Problem((key,), str(error))
        if "\n" in _PLACEHOLDER.sub("", as_text(settings.get("subject", ""))):
            yield Problem(("subject",), "A subject is one line.")

    def as_recorded(self, settings: JsonObject) -> JsonObject:
        return (
            settings | {"attachments": _without_base64(settings["attachments"])}
            if "attachments" in settings
            else settings
        )

    def warm_up(self, settings: JsonObject) -> None:
        importlib.import_module("runtime.outbound.smtp")


def _mail_of(settings: EmailSettings, written: JsonObject, connection: SmtpConnection) -> Mail:
    """Raises ValueError, with the name of the setting that is at fault."""
    values, addresses, place = (settings.to, settings.cc, settings.bcc, settings.reply_to), {}, ""
    try:
        for (key, place), value in zip(_HEADERS.items(), values, strict=True):
            addresses[place] = _addresses_in(value, written.get(key))
            # Or only the copies would go out, and the caller would hear that the email was sent.
            if key == "to" and written.get(key) and not addresses[place]:
                raise ValueError('It came out empty, so nothing was sent. To skip the email then, set "Run only when".')
        place = "Subject"
        subject = one_line(settings.subject)
        place = "Attachments"
        files = [file_in(each) for each in _listed(settings.attachments)]
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    if not 0 < (count := sum(len(addresses[header]) for header in ("To", "Cc", "Bcc"))) <= limits.EMAIL_RECIPIENTS:
        raise ValueError(f"An email needs from 1 to {limits.EMAIL_RECIPIENTS} recipients, and this has {count}.")
    if len(settings.text) + len(settings.html) + sum(len(file.content) for file in files) > limits.EMAIL_BYTES:
        raise ValueError("The email is larger than 25 MB, which is the limit.")
    attachments = [(file.name, file.content_type, file.content) for file in files]
    return compose(sender_of(connection.sender), addresses, subject, settings.text, settings.html, attachments)


def _addresses_in(value: Json, written: Json) -> list[Address]:
    """Only the step's author can divide text into several addresses, so that a caller's text cannot add one."""
    addresses: list[Address] = []
    for text in _listed(value):
        if not isinstance(text, str):
            raise ValueError("Give an address as text, or a list of addresses.")
        entries = entries_in(one_line(text))
        if isinstance(value, list):
            is_intended = len(entries) == 1 or (isinstance(written, list) and text in written)
        else:
            outline = _PLACEHOLDER.sub("x", template := as_text(written))
            is_intended = len(entries) == len(entries_in(outline)) or "{{" not in _ADMINS_VALUE.sub("", template)
        if not is_intended:
            raise ValueError("A value that stands for one address holds several. To send to several, give a list.")
        addresses += map(address_in, filter(None, entries))
    return addresses


def _listed(value: Json) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None and each != ""]


def _without_base64(value: Json) -> Json:
    """With a digest in its place, so that a saved test still notices when a file changes."""
    if isinstance(value, list):
        return [_without_base64(each) for each in value]
    if isinstance(value, dict):
        return {
            key: _described(each) if key in ("data", "blob") else _without_base64(each) for key, each in value.items()
        }
    return value


def _described(data: Json) -> Json:
    if not isinstance(data, str) or not _BASE64.fullmatch(data):
        return data
    if (described := zip_described(data)) != data:
        return described
    return f"({len(data.rstrip('=')) * 3 // 4:,} bytes, digest {hashlib.sha256(data.encode()).hexdigest()[:12]})"
