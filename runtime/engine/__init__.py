"""Compiles a document once, and runs its calls."""
