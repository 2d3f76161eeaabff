"""What a client that works with one version of a pipeline can no longer rely on in another."""
