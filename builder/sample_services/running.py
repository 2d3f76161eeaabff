"""Runs stand-ins for the systems that the examples call. They keep everything in memory."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import trustme

from builder.sample_services import billing, mail, web
from builder.sample_services.orders import OrderService
from builder.sample_services.payments import PaymentService
from builder.sample_services.tasks import CLIENT_ID, TASKS, TaskService
from builder.sample_services.vendor import VendorService
from builder.sample_services.web import HOST, Reply, Request
from runtime.document.jsontext import JsonObject


class SampleServices:
    def __init__(self) -> None:
        self.tasks, self.orders, self.inbox = TaskService(), OrderService(), mail.Inbox()
        self.vendor, self.payments = VendorService(), PaymentService()
        self._authority = trustme.CA(organization_name="Toolrail's sample services")
        self._ports: dict[str, int] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        routes = {"GET /": self._home, "POST /revoke": self._revoke}
        for service in (self.tasks, self.orders, self.inbox, self.vendor, self.payments):
            routes |= service.routes
        with (
            web.serving(routes) as self._ports["web"],
            web.serving(billing.ROUTES, self._tls(ssl.CERT_REQUIRED)) as self._ports["billing"],
            mail.receiving(self.inbox, self._tls(ssl.CERT_NONE)) as self._ports["mail"],
        ):
            yield

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._ports['web']}"

    @property
    def addresses(self) -> list[str]:
        return [f"{HOST}:{port}" for port in self._ports.values()]

    def connections(self) -> dict[str, JsonObject]:
        """By the names that the examples use."""
        authority, client = self._authority.cert_pem.bytes().decode(), self._authority.issue_cert("toolrail.invalid")
        return {
            "sample-tasks": {
                "type": "http",
                "baseUrl": f"{self.url}/api",
                "auth": {
                    "type": "oauth2User",
                    "authorizeUrl": f"{self.url}/oauth/authorize",
                    "tokenUrl": f"{self.url}/oauth/token",
                    "clientId": CLIENT_ID,
                    "clientSecret": self.tasks.client_secret,
                    "scopes": ["tasks.read"],
                    "perUser": True,
                },
            },
            "sample-orders": {
                "type": "http",
                "baseUrl": f"{self.url}/shop",
                "auth": {"type": "bearer", "token": self.orders.token},
            },
            "sample-payments": {
                "type": "http",
                "baseUrl": f"{self.url}/payments",
                "auth": {"type": "bearer", "token": self.payments.token},
            },
            "sample-vendor": {
                "type": "http",
                "baseUrl": f"{self.url}/vendor/mcp",
                "auth": {"type": "bearer", "token": self.vendor.token},
            },
            "sample-billing": {
                "type": "http",
                "baseUrl": f"https://{HOST}:{self._ports['billing']}/billing",
                "caCertificate": authority,
                "clientCertificate": client.cert_chain_pems[0].bytes().decode(),
                "clientKey": client.private_key_pem.bytes().decode(),
            },
            "sample-mail": {
                "type": "smtp",
                "host": HOST,
                "port": self._ports["mail"],
                "username": mail.USERNAME,
                "password": self.inbox.password,
                "from": "Billing <billing@example.com>",
                "caCertificate": authority,
            },
        }

    def _tls(self, client_certificate: ssl.VerifyMode) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(HOST).configure_cert(context)
        self._authority.configure_trust(context)
        context.verify_mode = client_certificate
        return context

    def _home(self, request: Request) -> Reply:
        accounts = "".join(
            f"<li>{name}: {self._state_of(name)} "
            f'<button name="account" value="{name}">Revoke {name}\'s access</button></li>'
            for name in TASKS
        )
        statuses = " ".join(map(str, self.orders.statuses[-30:])) or "none yet"
        return web.page(
            "Sample services",
            "<p>These stand in for other systems in Toolrail's examples. Reload to see what has happened.</p>"
            f'<h2>Task list</h2><form method="post" action="/revoke"><ul>{accounts}</ul></form>'
            f"<h2>Orders</h2><p>The last answers: {statuses}</p>"
            f"<h2>Payments</h2><p>Requests so far: {len(self.payments.requests)}. "
            f"Refunds paid: {escape(self.payments.refunds_in_words())}</p>"
            f"<h2>Vendor's MCP server</h2><p>Credits so far: {self.vendor.credits_in_words()}</p>"
            f"<h2>Inbox</h2>{self.inbox.html()}",
        )

    def _state_of(self, account: str) -> str:
        if not self.tasks.has_given_access(account):
            return "Toolrail has no access."
        return f"Toolrail has access. Refreshes so far: {self.tasks.refreshes.count(account)}."

    def _revoke(self, request: Request) -> Reply:
        self.tasks.revoke(web.form_of(request).get("account"))
        return 303, {"Location": "/"}, b""
