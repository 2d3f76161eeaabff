"""The Problems list, which names each place as the forms do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from pydantic import BaseModel

from builder.editor.forms.step_form import StepForm
from runtime.document.blocks import Block, PlacedStep
from runtime.document.kinds import KINDS
from runtime.document.model import Tool, Trigger
from runtime.document.problems import Path, Problem, format_path, shorten

_UNTITLED = {"inputSchema": "Input Schema", "outputSchema": "Output Schema", "tools": "Tool List"}


class Located(Protocol):
    @property
    def block(self) -> Block | None: ...

    @property
    def step(self) -> PlacedStep | None: ...

    @property
    def rest(self) -> Path: ...


@dataclass(frozen=True)
class Listed:
    problem: Problem
    places: tuple[str, ...]  # the block, the step, and the labels that lead to the field


def block_title(block: Block) -> str:
    """A resource or a prompt may have the name of a tool."""
    return f"{block.label} ({block.kind})" if block.kind in ("resource", "prompt") else block.label


def listed(problems: Iterable[tuple[Problem, Located]]) -> Iterator[Listed]:
    form_of = cache(StepForm.open)
    for problem, at in problems:
        if at.block and at.step:
            form = form_of(at.block.key, at.step)
            field, rest = form.find(at.rest)
            places = (block_title(at.block), at.step.name, *form.captions().get(field, ()), format_path(rest))
        elif at.block:
            model = KINDS[at.block.kind].model if at.block.is_operation else Tool
            places = (block_title(at.block), *_labels(model, at.rest))
        else:
            places = ("Trigger", *_labels(Trigger, at.rest[1:] if at.rest[:1] == ("trigger",) else at.rest))
        yield Listed(problem, tuple(shorten(place, 60) for place in places if place))


def _labels(model: type[BaseModel], path: Path) -> tuple[str, ...]:
    titles = {field.alias or name: field.title for name, field in model.model_fields.items()} | _UNTITLED
    title = titles.get(str(path[0])) if path else None
    return (title, format_path(path[1:])) if title else (format_path(path),)
