"""What a client that works with one version of the tools can no longer rely on in another."""
