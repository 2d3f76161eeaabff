"""Checks a document against the installation that it is to be deployed in."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from runtime.document.problems import Problem
from runtime.document.wording import suggestion
from runtime.engine.plan import Need

SAMPLE_CONNECTIONS = ("sample-tasks", "sample-orders", "sample-billing", "sample-mail", "sample-vendor")


@dataclass(frozen=True)
class Installation:
    """The variables, the names of the secrets, the slugs that exist, and each connection's type."""

    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: Collection[str] = ()
    pipelines: Collection[str] = ()
    connections: Mapping[str, str] = field(default_factory=dict)
    project_option: str = ""  # what a command needs in order to act in the same project

    def problems(self, needs: Iterable[Need]) -> Iterator[Problem]:
        for need in needs:
            if need.kind == "connections":
                yield from self._connection_problems(need)
                continue
            noun, known = ("variable", self.variables) if need.kind == "vars" else ("secret", self.secrets)
            if need.required and need.name not in known:
                command = f"var set {need.name} VALUE" if need.kind == "vars" else f"secret set {need.name}"
                hint = suggestion(need.name, known)
                hint = hint or f" Set it on the Secrets page, or with: toolrail {command}{self.project_option}"
                yield Problem(need.path, f"The {noun} {need.name} is not set.{hint}")

    def audience_problems(self, needs: Iterable[Need]) -> Iterator[Problem]:
        """Only warnings, because the other pipeline may be the next one made."""
        for need in needs:
            if need.name not in self.pipelines:
                message = f"There is no pipeline {need.name}, so a token issued now will never open one of that name."
                yield Problem(need.path, message + suggestion(need.name, self.pipelines), "warning")

    def _connection_problems(self, need: Need) -> Iterator[Problem]:
        if (found := self.connections.get(need.name)) is None:
            hint = suggestion(need.name, (name for name, kind in self.connections.items() if kind == need.type))
            command = f"toolrail connection set {need.name}{self.project_option}"
            hint = hint or f" Make it on the Connections page, or with: {command}"
            if need.name in SAMPLE_CONNECTIONS:
                hint = f" To try this example, run this in a terminal: toolrail samples{self.project_option}"
            yield Problem(need.path, f"There is no connection {need.name}.{hint}")
        elif found != need.type:
            yield Problem(need.path, f"{need.name} is an {found} connection, and this step needs an {need.type} one.")
