"""Makes tools that call those of another MCP server, and finds what that server has changed since."""
