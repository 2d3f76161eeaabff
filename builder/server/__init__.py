"""Runs the ASGI applications in one daphne."""
