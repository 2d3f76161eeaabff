"""What resources and prompts must meet before they are deployed."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.document.model import Prompt, Resource
from runtime.document.problems import Problem
from runtime.document.uri_templates import BadUri, parse_uri, shared_uri, variables_in
from runtime.document.wording import suggestion

if TYPE_CHECKING:
    from mcp.shared.uri_template import UriTemplate


def resource_problems(resource: Resource) -> Iterator[Problem]:
    try:
        yield from _completion_problems(resource.completions, parse_uri(resource.uri).variable_names, "variable")
    except BadUri as bad:
        yield Problem(("uri",), str(bad))


def prompt_problems(prompt: Prompt) -> Iterator[Problem]:
    seen = Counter[str]()
    for index, argument in enumerate(prompt.arguments):
        if seen[argument.name]:
            yield Problem(("arguments", index, "name"), f"Another argument is already named {argument.name}.")
        seen[argument.name] += 1
    yield from _completion_problems(prompt.completions, list(seen), "argument")


def _completion_problems(completions: dict[str, list[str]], names: list[str], noun: str) -> Iterator[Problem]:
    for name in completions:
        if name not in names:
            hint = suggestion(name, names) or " Add it, or remove these values."
            yield Problem(("completions", name), f"There is no {noun} named {name} to offer values for.{hint}")


def overlaps(resources: list[JsonObject]) -> Iterator[Problem]:
    """A URI must name one resource. Otherwise their order would decide which flow runs, and which scopes apply."""
    fixed: dict[str, str] = {}
    templates: list[tuple[UriTemplate, str]] = []
    for index, resource in enumerate(resources):
        path = ("resources", index, "uri")
        try:
            own = parse_uri(resource["uri"].strip())
        except BadUri:
            continue
        if not own.variables:
            shared = [(own.template, fixed[own.template])] if own.template in fixed else []
            shared += ((own.template, name) for each, name in templates if _matches(each, own.template))
            fixed.setdefault(own.template, resource["name"])
        elif len(templates) == limits.RESOURCE_TEMPLATES:
            yield Problem(path, f"There are more than {limits.RESOURCE_TEMPLATES} URI templates, which is the limit.")
            return
        else:
            shared = [(uri, name) for uri, name in fixed.items() if _matches(own, uri)]
            shared += ((uri, name) for each, name in templates if (uri := shared_uri(each.template, own.template)))
            templates.append((own, resource["name"]))
        for uri, name in shared[:1]:
            yield Problem(
                path,
                f"This overlaps the resource {name}: {uri} would name both. "
                "Give one of them a fixed part that the other cannot match.",
            )


def _matches(template: "UriTemplate", uri: str) -> bool:
    return variables_in(template, uri) is not None
