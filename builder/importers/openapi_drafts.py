"""Fetches an OpenAPI description, and makes its tools for a draft."""

import re
from dataclasses import asdict, replace

from asgiref.sync import async_to_sync
from django.conf import settings

from builder.host.services import get_services
from builder.importers.common.documents import AddressRefused, ImportRefused
from builder.importers.openapi import worker
from builder.importers.openapi.existing import to_fit
from builder.importers.openapi.outcomes import MOST_BYTES, Choices, Imported, Listing, PastImport, Source
from builder.importers.storing import Record, choices_of
from builder.models import ToolImport
from builder.pipelines import parsed
from runtime.document.shape import require_shape
from runtime.outbound.sdk_transport import status_text
from runtime.outbound.transport import EgressDenied, OutboundError
from runtime.store.models import Pipeline

_FETCH_SECONDS = 30
_ROUTES = re.compile(r"/import/openapi|/api/v1/(openapi/operations|pipelines/[^/]+/openapi)")
# Leaves room for the rest of a form, and for the escapes of a description inside JSON.
_BODY_BYTES = MOST_BYTES * 4 // 3


def body_limit(path: str) -> int:
    """The largest request body that the builder accepts at this path."""
    return _BODY_BYTES if _ROUTES.fullmatch(path) else settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def source_of(content: bytes | None, text: str, url: str, files: dict[str, bytes] | None, root: str) -> Source:
    """Makes the source from a file's content, pasted text, a URL or a folder's files. Exactly one must be given."""
    given = [content is not None, bool(text.strip()), bool(url := url.strip()), files is not None].count(True)
    if given != 1:
        raise ImportRefused(f"Give {'only ' if given else ''}one of a file, files, a URL and the description's text.")
    if url:
        return replace(_fetch(url if "://" in url else f"https://{url}"), root=root)
    return Source(text.encode(errors="replace") if content is None else content, files=files, root=root)


def list_for(source: Source, pipeline: Pipeline | None) -> Listing:
    return worker.list_operations(source, _for_draft(Choices(pipeline.slug), pipeline) if pipeline else None)


def prepare(source: Source, choices: Choices, pipeline: Pipeline | None) -> Imported:
    """Generates the tools. This takes seconds, so call it before locking anything."""
    require_shape({"slug": choices.slug})
    return worker.make_tools(source, _for_draft(choices, pipeline) if pipeline else choices)


def record_of(imported: Imported) -> Record:
    return Record(ToolImport.Source.OPENAPI, imported.record.title, asdict(imported.record), "the OpenAPI import")


def _for_draft(choices: Choices, pipeline: Pipeline) -> Choices:
    stored = choices_of(pipeline, ToolImport.Source.OPENAPI)
    return to_fit(choices, parsed.draft_of(pipeline), {digest: PastImport(**each) for digest, each in stored.items()})


def _fetch(url: str) -> Source:
    if not url.lower().startswith(("http://", "https://")):
        raise ImportRefused("The description's URL must start with http:// or https://.")
    headers = {"accept": "application/json, application/yaml;q=0.9, */*;q=0.8"}
    try:
        answer = async_to_sync(get_services().current_outside().http.request)(
            "GET", url, _FETCH_SECONDS, MOST_BYTES, headers=headers
        )
    except EgressDenied as error:
        raise AddressRefused(f"The description could not be fetched. {error}", error.address) from None
    except OutboundError as error:
        raise ImportRefused(f"The description could not be fetched. {error}") from None
    if answer.status != 200:
        hint = " If it needs a login, download it and import the file." if answer.status in (401, 403) else ""
        raise ImportRefused(f"The description could not be fetched: the answer was {status_text(answer.status)}.{hint}")
    # A password in the URL is for the description, and must not become part of the base URL.
    return Source(answer.content, re.sub(r"(?<=://)[^/?#]*@", "", url, count=1))
