"""Runs the ASGI applications: in one daphne, or under another server."""
