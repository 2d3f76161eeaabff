"""Drafts and releases in the database. Pages, the API and commands all come through here."""
