"""Keeps durable runs in the database, and advances them. `keeper.py` is where the gateways come in."""
