import logging
import signal
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.db import connection, transaction

from builder.connections import stored
from builder.egress import allow_list
from builder.management.base import ProjectCommand, project_named
from builder.sample_services.running import SampleServices
from builder.sample_services.web import HOST
from runtime.outbound.addresses import format_address
from runtime.store.models import AllowedAddress, Project

_ACTOR = "sample services"  # no username has a space
_ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Command(ProjectCommand):
    help = (
        "Runs stand-ins on this machine for the systems that the examples call, until Ctrl+C. "
        "It sets their connections, and allows their addresses while it runs."
    )

    def handle(self, *args: Any, **given: Any) -> None:
        project, services = project_named(given["project"]), SampleServices()
        logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd logs every line that it is sent
        # Held back until `sigwait`, so that none ends the process while an address is still allowed.
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        with services.running():
            _set_up(project, services)
            try:
                self.stdout.write(
                    "The sample services are running. Ctrl+C stops them.\n"
                    f"  Inbox, payments and accounts  {services.url}\n\n"
                    "On the Pipelines page, start from Support desk, Vendor credits, My tasks, Invoice mailer or "
                    "Sales totals."
                )
                self.stdout.flush()
                connection.close()
                signal.sigwait(_ENDING)
            finally:
                _remove_addresses(services.addresses)


@transaction.atomic
def _set_up(project: Project, services: SampleServices) -> None:
    # A run that was killed has left its addresses, which any program may take.
    left = [format_address(each.host, each.port) for each in AllowedAddress.objects.filter(allowed_by=_ACTOR)]
    _remove_addresses(left)
    for name, settings in services.connections().items():
        if existing := project.connections.filter(name=name).first():
            described = stored.describe(existing)
            if (described.get("host") or urlsplit(described["baseUrl"]).hostname) != HOST:
                raise CommandError(
                    f"The connection {name} leads to another machine, so nothing was changed. "
                    "Delete it, or pass --project with another project."
                )
        stored.set_connection(project, name, settings, _ACTOR)
    for address in services.addresses:
        allow_list.allow(address, _ACTOR)


def _remove_addresses(addresses: list[str]) -> None:
    for address in addresses:
        with suppress(ValidationError):  # An admin has removed it already.
            allow_list.remove(address, _ACTOR)
