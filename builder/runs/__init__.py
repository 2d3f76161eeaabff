"""Reads run history, for the pages and the API."""
