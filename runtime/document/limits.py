"""The stated limits. `docs/document.md` lists them for users."""

MEGABYTE = 1024 * 1024

DOCUMENT_BYTES = 5 * MEGABYTE
# Indentation does not count towards a document's size, so its file may be larger.
DOCUMENT_FILE_BYTES = 20 * MEGABYTE
TOOLS = 500
RESOURCES = 500
RESOURCE_TEMPLATES = 100  # of those, since each is compared with every other
PROMPTS = 500
PROMPT_ARGUMENTS = 100
URI_CHARACTERS = 4_096
URI_TEMPLATE_CHARACTERS = 256
SUBSCRIPTIONS = 500  # to resources, of one client
CALLER_SUBSCRIPTIONS = 5_000
PIPELINE_SUBSCRIPTIONS = 50_000
STEPS = 5_000
JSON_DEPTH = 64
# Leaves room for a setting of JSON_DEPTH levels inside a document's own nesting.
DOCUMENT_DEPTH = 128
TIMEOUT_MS = 900_000
WAITING_SECONDS = 30 * 24 * 3600  # for a person, and the timeout of a background tool
JOURNAL_BYTES = 64 * MEGABYTE  # what a durable run keeps of its steps, and a quarter more for OnException
UNFINISHED_RUNS = 100_000  # durable ones, of one pipeline
DURABLE_BYTES = 4096 * MEGABYTE  # that the journals and the results of one pipeline's durable runs take
IDEMPOTENCY_SECONDS = 24 * 3600  # from the end of the run that has the key
RESULT_SECONDS = 7 * 24 * 3600  # that a durable run's result and questions are kept
QUESTION_BYTES = 100 * 1024  # of an Ask or an Approval
LOG_LINES = 1_000  # of one run
REQUEST_MB = 5
CONTAINER_DEPTH = 16
# Containers and Call steps together. Each level is several frames of Python's stack.
CALL_DEPTH = 64
ITEMS = 10_000  # iterations of one For Each or Loop
SQL_ROWS = 100_000
UPSTREAM_BYTES = 10 * MEGABYTE
# A flow can double a value on each pass of a loop, so whatever is converted or sent has a limit.
VALUE_BYTES = 64 * MEGABYTE
ITERATIONS = 1_000_000  # loop iterations in one expression
NUMBER_DIGITS = 1_000  # digits of a number in an expression
SCRIPT_SECONDS = 5
SCRIPT_BYTES = 128 * MEGABYTE
SELF_CALL_DEPTH = 8
SERVERS = 100  # MCP servers that one run may connect to
REMOTE_TOOLS = 2_000
REMOTE_TOOL_PAGES = 100
AGENT_TURNS = 100
TOOL_CALLS_PER_TURN = 32
TOOL_RESULT_CHARACTERS = 100_000  # how much of a tool's result a model is shown
PAYLOAD_BYTES = 16 * 1024
RUN_BYTES = MEGABYTE
# The Parse and Serialize steps.
FILE_BYTES = 32 * MEGABYTE
UNPACKED_BYTES = 200 * MEGABYTE  # of a workbook, which is a zip
FILE_SECONDS = 60
FILE_WORKER_BYTES = 1024 * MEGABYTE
TABLE_CELLS = 3_000_000
XML_DEPTH = 60  # each level may be an object inside a list, which is two levels of JSON
PDF_PAGES = 2_000
EMAIL_BYTES = 25 * MEGABYTE  # of the text and the attachments
EMAIL_RECIPIENTS = 100
# The Store step.
STORED_KEY_CHARACTERS = 512
STORED_VALUE_BYTES = 256 * 1024
STORED_VALUES = 100_000  # of one pipeline
STORED_BYTES = 64 * MEGABYTE
STORED_SECONDS = 10 * 365 * 24 * 3600
