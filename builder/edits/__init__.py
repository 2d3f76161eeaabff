"""Named operations on a document. Each returns a new document and leaves the one it was given alone."""


class EditRefused(Exception):
    """The edit makes no sense for this document. The message is for the user."""
