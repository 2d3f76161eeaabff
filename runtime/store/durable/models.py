"""A durable run's tables. Whoever changes a run, its pages or its questions first locks the run's row."""

from django.db import models
from django.dispatch import Signal

UNFINISHED = ("running", "waiting")
# Sent inside the transaction, with `row`, `approvers` and `caller`. People are the builder's, so it works out who may
# decide.
approval_stored = Signal()


class DurableRun(models.Model):
    """Its id is also that of its entry in history."""

    id = models.UUIDField(primary_key=True)
    pipeline = models.ForeignKey("store.Pipeline", models.CASCADE, related_name="durable_runs", db_index=False)
    # A release cannot be deleted from under a run, except with its whole pipeline.
    release = models.ForeignKey("store.Release", models.RESTRICT, related_name="+")
    kind = models.CharField(max_length=16)
    operation = models.CharField(max_length=128)  # empty for the default route
    gateway = models.CharField(max_length=16)  # the one whose pages show its questions
    caller_digest = models.CharField(max_length=64)  # of `caller.id`
    status = models.CharField(max_length=16)  # running, waiting, finished or cancelled
    code = models.CharField(max_length=128, default="")
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    forget_at = models.DateTimeField(null=True, db_index=True)  # set when it ends

    worker = models.UUIDField(null=True, db_index=True)  # the process that is running it
    epoch = models.PositiveIntegerField(default=1)  # grows with each stretch. A write under an older one is refused.
    # False until its process has heard that the row was committed. Such a run is never taken over.
    is_confirmed = models.BooleanField(default=False)
    wake_at = models.DateTimeField(null=True)  # when a waiting run is due
    queued_until = models.DateTimeField(null=True)  # it is in the queue, and is put there again after this
    crashes = models.PositiveIntegerField(default=0)  # since it last got any further
    has_written = models.BooleanField(default=False)
    problem = models.TextField(default="")  # why it cannot go on, if it cannot

    key_digest = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001  # of its idempotency key
    arguments_digest = models.CharField(max_length=64, default="")
    is_joined = models.BooleanField(default=False)  # by a second call with that key
    size = models.PositiveBigIntegerField(default=0)

    ciphertext = models.TextField()  # of its own key, which encrypts the three below, its pages and its questions
    heading = models.TextField()  # the name that the caller asked for, and the scopes that it needed
    interruption = models.TextField(default="")  # the error that it is to end with
    result = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["pipeline", "status", "size"], name="durable_run_by_pipeline"),
            models.Index(fields=["pipeline", "wake_at"], name="durable_run_by_pipeline_wake"),
            models.Index(fields=["status"], name="durable_run_by_status"),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def is_cancelling(self) -> bool:
        """Whether it has been told to end, and has yet to run its OnException."""
        return self.is_unfinished and bool(self.interruption)


class JournalPage(models.Model):
    """Page 0 is the call itself: its arguments and its caller."""

    run = models.ForeignKey(DurableRun, models.CASCADE, related_name="pages", db_index=False)
    number = models.PositiveIntegerField()
    ciphertext = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_page_per_number")]

    def __str__(self) -> str:
        return f"page {self.number}"


class StoredQuestion(models.Model):
    """An Ask or an Approval. One that is `open` past `expires_at` has expired, though its run has not noticed yet."""

    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(DurableRun, models.CASCADE, related_name="questions")
    kind = models.CharField(max_length=16)  # ask or approval
    status = models.CharField(max_length=16, default="open")  # or accepted, declined, expired, withdrawn, undecidable
    asked_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=200, default="")
    is_test = models.BooleanField(default=False)  # asked of a made-up caller's tester, in Chat, and in no inbox
    caller_subject = models.CharField(max_length=64, default="")  # of the person behind the call, if there is one
    ciphertext = models.TextField()
    answer = models.TextField(default="")  # encrypted too
    # Only where Record payloads is off. It replaces `ciphertext` when the question closes, which then needs no key.
    without_payloads = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        indexes = [models.Index(fields=["kind", "status", "asked_at"], name="question_by_kind_status")]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def records_payloads(self) -> bool:
        return self.without_payloads is None


class RunWorker(models.Model):
    """A process that advances runs. The others watch `beats`, so no two clocks need to agree."""

    id = models.UUIDField(primary_key=True)
    beats = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.id)
