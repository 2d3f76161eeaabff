"""Test runs of a draft."""
