"""One release, as a server of the MCP SDK, which answers every method that runs no operation."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import mcp_types as types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject
from runtime.document.numbers import ExactNumber, holds
from runtime.document.problems import shorten
from runtime.document.quoted_numbers import QuotedNumbers
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.engine.warm_up import warm_up
from runtime.gateway.clients import TASKS
from runtime.history.entry import folded
from runtime.operations.matching import Operations
from runtime.operations.prompts import PromptOperation
from runtime.operations.resources import ResourceOperation

Context = ServerRequestContext[Any, Any]
REQUEST_CONTEXT = "toolrail.request_context"  # its key in the ASGI scope
Listen = Callable[[Context, types.SubscriptionsListenRequestParams], Awaitable[types.SubscriptionsListenResult]]
_MOST_COMPLETIONS = 100  # in one answer, as the protocol says


class ClientSubscriptions(Protocol):
    """Those of the client that sent the request. `OwnSubscriptions` implements it."""

    async def add(self, uri: str) -> None: ...

    async def remove(self, uri: str) -> None: ...


@dataclass
class RequestContext:
    """What the gateway knows about one request, for the SDK's handlers."""

    caller: Caller
    subscriptions: ClientSubscriptions
    listen: Listen | None = None
    # The SDK would round the numbers in a listed schema, so it is given them as text.
    numbers: QuotedNumbers = field(default_factory=QuotedNumbers)


class McpServer(Server[Any]):
    def __init__(self, plan: PipelinePlan, release_number: int, has_earlier_runs: bool = False) -> None:
        super().__init__(
            plan.trigger.server_name or plan.slug,
            version=str(release_number),
            description=plan.trigger.description or None,
            instructions=plan.trigger.instructions or None,
            on_list_tools=self._list_tools,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_resource_templates,
            on_subscribe_resource=self._subscribe,
            on_unsubscribe_resource=self._unsubscribe,
            on_list_prompts=self._list_prompts,
            on_completion=self._complete,
            on_subscriptions_listen=self._listen,
        )
        # Its one member makes a span of each request, and only calls are traced.
        self.middleware.clear()
        self.plan = plan
        warm_up(plan)
        self.operations = Operations(plan, has_earlier_runs)
        tools = self.operations.tools.listed.values()
        self._lists_exact_numbers = holds([_schemas_of(tool) for tool in tools], ExactNumber)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *arguments: Any, **options: Any
    ) -> InitializationOptions:
        # Older clients open their notification stream only if this is advertised.
        changes = NotificationOptions(tools_changed=True, resources_changed=True, prompts_changed=True)
        return super().create_initialization_options(changes, *arguments, **options)

    def get_capabilities(self, *arguments: Any, **options: Any) -> types.ServerCapabilities:
        """Only those that the release uses, or clients would show empty menus. The others' methods still answer."""
        plan = self.plan
        completed: tuple[OperationPlan[Any], ...] = (*plan.resources, *plan.prompts)
        used = {
            "resources": bool(plan.resources),
            "prompts": bool(plan.prompts),
            "completions": any(each.definition.completions for each in completed),
        }
        changes: JsonObject = {name: None for name, is_used in used.items() if not is_used}
        if self.operations.tools.has_tasks and options.get("protocol_version") in MODERN_PROTOCOL_VERSIONS:
            changes["extensions"] = {TASKS: {}}
        return super().get_capabilities(*arguments, **options).model_copy(update=changes)

    @cached_property
    def server_info_stamp(self) -> JsonObject:
        """The SDK makes a deep copy for each reply, in case a handler changes it. None here does."""
        return super().server_info_stamp

    # Every list keeps the SDK's caching hints, private and stale at once: it depends on the caller's scopes, and a
    # deploy or a revoked scope must show in the next answer.

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        request_context = _request_context(context)
        tools = self.operations.tools.listing_for(request_context.caller)
        if self._lists_exact_numbers:
            tools = [tool.model_copy(update=request_context.numbers.quoted(_schemas_of(tool))) for tool in tools]
        return types.ListToolsResult(tools=tools)

    async def _list_resources(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        listing = self.operations.resources.listing_for(_request_context(context).caller)
        return types.ListResourcesResult(resources=[each for each in listing if isinstance(each, types.Resource)])

    async def _list_resource_templates(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        listing = self.operations.resources.listing_for(_request_context(context).caller)
        templates = [each for each in listing if isinstance(each, types.ResourceTemplate)]
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def _list_prompts(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=self.operations.prompts.listing_for(_request_context(context).caller))

    async def _complete(self, context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        """What scopes hide gets the answer of what does not exist."""
        found: PromptOperation | ResourceOperation | None
        if isinstance(params.ref, types.PromptReference):
            found, unknown = self.operations.prompts.match(params.ref.name), f"prompt: {params.ref.name}"
        else:
            found, unknown = self.operations.resources.written_as(params.ref.uri), f"resource: {params.ref.uri}"
        if found is None or not _request_context(context).caller.holds(found.scopes):
            raise MCPError(types.INVALID_PARAMS, shorten(f"Unknown {unknown}"))
        values = completions_for(params.argument.value, found.plan.definition.completions.get(params.argument.name, []))
        has_more = len(values) > _MOST_COMPLETIONS
        return types.CompleteResult(
            completion=types.Completion(values=values[:_MOST_COMPLETIONS], total=len(values), has_more=has_more)
        )

    async def _subscribe(self, context: Context, params: types.SubscribeRequestParams) -> types.EmptyResult:
        request, resources = _request_context(context), self.operations.resources
        if resources.visible(params.uri, request.caller) is None:
            error = resources.not_found(params.uri, request.caller, context.protocol_version)
            raise MCPError(error.code, error.message, error.data)
        await request.subscriptions.add(params.uri)
        return types.EmptyResult()

    async def _unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        await _request_context(context).subscriptions.remove(params.uri)
        return types.EmptyResult()

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        if (listen := _request_context(context).listen) is None:
            raise MCPError(types.METHOD_NOT_FOUND, "Before 2026-07-28, open the notification stream with GET.")
        return await listen(context, params)


def completions_for(typed: str, values: list[str]) -> list[str]:
    """The values that start with what was typed, whatever its case and accents."""
    start = folded(typed)
    return [value for value in dict.fromkeys(values) if folded(value).startswith(start)]


def _schemas_of(tool: types.Tool) -> JsonObject:
    return {"input_schema": tool.input_schema, "output_schema": tool.output_schema}


def _request_context(context: Context) -> RequestContext:
    assert context.request is not None
    request_context: RequestContext = context.request.scope[REQUEST_CONTEXT]
    return request_context
