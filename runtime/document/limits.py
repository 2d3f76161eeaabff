"""The stated limits. `docs/document.md` lists them for users."""

MEGABYTE = 1024 * 1024

DOCUMENT_BYTES = 5 * MEGABYTE
# Indentation does not count towards a document's size, so its file may be larger.
DOCUMENT_FILE_BYTES = 20 * MEGABYTE
TOOLS = 500
STEPS = 5_000
JSON_DEPTH = 64
# Leaves room for a setting of JSON_DEPTH levels inside a document's own nesting.
DOCUMENT_DEPTH = 128
TIMEOUT_MS = 900_000
REQUEST_MB = 5
