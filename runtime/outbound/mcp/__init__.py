"""Toolrail as a client of MCP servers."""
