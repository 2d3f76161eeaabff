"""What steps reach outside the engine: the one guarded HTTP client, databases and the sandbox."""
