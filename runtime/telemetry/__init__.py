"""Metrics and spans, for the people who operate an installation."""
