"""What the imports from OpenAPI and from an MCP server share: naming tools, and merging them into a draft."""
