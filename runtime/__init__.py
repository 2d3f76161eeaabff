"""Serves releases. Never imports the builder."""
