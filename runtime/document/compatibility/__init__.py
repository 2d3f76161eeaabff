"""What particular clients are reported to refuse in a tool, and a form of its schemas that avoids that."""
