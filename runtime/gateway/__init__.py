"""The ASGI side: route, limit, admit, then hand over to the MCP SDK."""
