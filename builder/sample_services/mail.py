"""A mail server that delivers nothing. It keeps the last messages, for the inbox page."""

import asyncio
import re
import secrets
import socket
import ssl
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from html import escape
from urllib.parse import quote

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword

from builder.sample_services.web import HOST, Reply, Request, Routes, json_reply, query_of

USERNAME = "toolrail"
_KEPT = 20


class Inbox:
    def __init__(self) -> None:
        self.password = secrets.token_hex(16)
        self._messages: deque[tuple[str, EmailMessage]] = deque(maxlen=_KEPT)  # each with an id, newest first

    @property
    def routes(self) -> Routes:
        return {"GET /attachment": self._attachment}

    def html(self) -> str:
        return "".join(_html_of(*each) for each in list(self._messages)) or "<p>No mail yet.</p>"

    async def handle_DATA(self, server: SMTP, session: object, envelope: Envelope) -> str:  # noqa: N802
        message = message_from_bytes(envelope.original_content or b"", EmailMessage, policy=policy.default)
        self._messages.appendleft((secrets.token_hex(8), message))
        return "250 OK"

    def authenticate(self, server: SMTP, session: object, envelope: Envelope, how: str, login: object) -> AuthResult:
        return AuthResult(success=login == LoginPassword(USERNAME.encode(), self.password.encode()), handled=False)

    def _attachment(self, request: Request) -> Reply:
        wanted = query_of(request).get("id")
        for key, message in list(self._messages):
            for number, part in enumerate(message.iter_attachments()):
                if wanted == f"{key}-{number}" and isinstance(content := part.get_payload(decode=True), bytes):
                    disposition = f"attachment; filename*=UTF-8''{quote(part.get_filename(''), safe='')}"
                    return (
                        200,
                        {"Content-Type": "application/octet-stream", "Content-Disposition": disposition},
                        content,
                    )
        return json_reply({"error": f"The inbox keeps only the last {_KEPT} messages."}, 404)


def _html_of(key: str, message: EmailMessage) -> str:
    text = body.get_content() if (body := message.get_body(("plain", "html"))) else ""
    links = "".join(
        f'<li><a href="/attachment?id={key}-{number}">{escape(part.get_filename("Attachment"))}</a></li>'
        for number, part in enumerate(message.iter_attachments())
    )
    subject, sender, to = (escape(message.get(name, "")) for name in ("subject", "from", "to"))
    quoted = "<br>".join(re.sub(r"https?://\S+", r'<a href="\g<0>">\g<0></a>', escape(text)).splitlines())
    return f"<h3>{subject}</h3><p>From {sender} to {to}</p><blockquote>{quoted}</blockquote><ul>{links}</ul>"


@contextmanager
def receiving(inbox: Inbox, tls: ssl.SSLContext) -> Iterator[int]:
    """Yields its port. A sender must use STARTTLS, and log in."""

    def session() -> SMTP:
        return SMTP(
            inbox,
            hostname="localhost",
            tls_context=tls,
            require_starttls=True,
            auth_required=True,
            authenticator=inbox.authenticate,
        )

    async def serve() -> None:
        with closing(await asyncio.get_running_loop().create_server(session, sock=listener)):
            await asyncio.wrap_future(stopped)

    listener, stopped = socket.create_server((HOST, 0)), Future[None]()
    (thread := threading.Thread(target=asyncio.run, args=[serve()], daemon=True)).start()
    try:
        yield listener.getsockname()[1]
    finally:
        stopped.set_result(None)
        thread.join()
