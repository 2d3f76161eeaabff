from runtime.outbound.client import GuardedClient
from runtime.outbound.oauth import Tokens
from runtime.outbound.sandbox import Sandbox
from runtime.outbound.sql.databases import Databases


class Outside:
    """The connections and workers that all of a process's calls share. They belong to one event loop."""

    def __init__(self, http: GuardedClient) -> None:
        self.http = http
        self.tokens = Tokens(http)
        self.databases = Databases()
        self.sandbox = Sandbox()

    async def aclose(self) -> None:
        await self.http.aclose()
        await self.databases.aclose()
        await self.sandbox.aclose()
