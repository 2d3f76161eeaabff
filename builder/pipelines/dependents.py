"""The steps that depend on a pipeline: those that call its URL, or issue tokens for it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Q

from builder.host.environment import environment
from builder.pipelines.permissions import pipelines_in
from runtime.document.blocks import blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import qualified_name
from runtime.document.origins import origin_of
from runtime.document.problems import Path
from runtime.steps.generate_jwt import GenerateJwt
from runtime.store.models import Pipeline

_VARIABLE = re.compile(r"\{\{\s*(?:raw\(\s*)?vars\.(\w+)\s*\)?\s*\}\}")


@dataclass(frozen=True)
class DependentStep:
    block: str
    name: str
    path: Path  # of the setting that names the pipeline

    def __str__(self) -> str:
        return f"step {self.name} of {self.block}"


@dataclass(frozen=True)
class Dependent:
    slug: str
    steps: list[DependentStep]
    live: bool  # False if only its draft depends on the pipeline


def dependents_of(pipeline: Pipeline) -> list[Dependent]:
    """Only those of its own project. To the others it is a server like any other, whose callers it does not know."""
    slug, variables, among = pipeline.slug, pipeline.project.variable_values(), pipelines_in(pipeline.project)
    # Documents can be megabytes, so only those that hold one of these words are read.
    words = [slug, *(name for name, value in variables.items() if slug in value.lower())]
    mentions = Q(*(Q(draft__icontains=word) | Q(live__text__icontains=word) for word in words), _connector=Q.OR)
    found = []
    for other in among.exclude(slug=slug).filter(mentions).select_related("live").iterator(20):
        live = list(_steps_in(other.live.document, slug, variables)) if other.live else []
        if steps := live or list(_steps_in(other.document, slug, variables)):
            found.append(Dependent(other.slug, steps, bool(live)))
    return sorted(found, key=lambda each: not each.live)


def steps_depending_on(slug: str, pipeline: Pipeline) -> list[DependentStep]:
    """Of the pipeline's draft."""
    return list(_steps_in(pipeline.document, slug, pipeline.project.variable_values()))


def _steps_in(document: JsonObject, slug: str, variables: Mapping[str, str]) -> Iterator[DependentStep]:
    for block in blocks_of(document):
        label = qualified_name(block.kind, block.label) if block.is_operation else block.label
        for step in block.steps if block.kind != "disconnected" else ():
            settings = step.source.get("with", {})
            url, audience = settings.get("url"), settings.get("audience")
            if isinstance(url, str) and _leads_to(slug, _VARIABLE.sub(lambda name: variables.get(name[1], ""), url)):
                yield DependentStep(label, step.name, (*step.path, "with", "url"))
            elif step.source["type"] == GenerateJwt.type and isinstance(audience, list) and slug in audience:
                yield DependentStep(label, step.name, (*step.path, "with", "audience"))


def _leads_to(slug: str, url: str) -> bool:
    if not (match := re.fullmatch(rf"(.*?)/mcp/{re.escape(slug)}/?(\?.*)?", url.strip(), re.IGNORECASE)):
        return False
    own = (origin_of(listener.url) for listener in (environment().external, environment().internal))
    # A host that only a run can fill in may be this one.
    return not match[1] or match[1].startswith("{{") or origin_of(match[1]) in own
