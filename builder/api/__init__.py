"""The HTTP API, over the same operations as the editor."""
