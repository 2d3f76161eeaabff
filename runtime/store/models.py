"""Documents are kept as text: PostgreSQL's jsonb would reorder their keys and refuse \\u0000."""

import hashlib
import uuid
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from runtime.document.jsontext import JsonObject, load_json
from runtime.outbound.addresses import HostAndPort, format_address
from runtime.store.durable import models as durable_models  # noqa: F401  # Django looks for models only here.

DEFAULT_PROJECT = "default"
DEFAULT_PROJECT_ID = 1


@lru_cache(maxsize=4)  # a draft can be megabytes, and one request asks several times
def _etag_of(draft: str) -> str:
    return hashlib.sha256(draft.encode()).hexdigest()[:32]


class Project(models.Model):
    """Owns pipelines and what they read. A flow sees nothing of another project."""

    name = models.CharField(max_length=64, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def variable_values(self) -> dict[str, str]:
        return dict(self.variables.values_list("name", "value"))

    def secret_names(self) -> list[str]:
        return list(self.secrets.values_list("name", flat=True))

    def connection_types(self) -> dict[str, str]:
        return dict(self.connections.values_list("name", "type"))


class Pipeline(models.Model):
    project = models.ForeignKey(Project, on_delete=models.PROTECT, related_name="pipelines")
    slug = models.CharField(max_length=64, unique=True)
    draft = models.TextField()
    draft_ids = models.TextField(default="{}")  # JSON: the ids of its tools and steps, which only the builder reads
    live = models.OneToOneField("Release", null=True, on_delete=models.SET_NULL, related_name="+")
    edited_at = models.DateTimeField(auto_now=True)
    edited_by = models.CharField(max_length=200)
    paused_at = models.DateTimeField(null=True)
    paused_by = models.CharField(max_length=200, default="")

    def __str__(self) -> str:
        return self.slug

    @property
    def document(self) -> JsonObject:
        document: JsonObject = load_json(self.draft)
        return document

    @property
    def etag(self) -> str:
        return _etag_of(self.draft)

    @property
    def has_undeployed_changes(self) -> bool:
        return self.live is None or self.live.text != self.draft


class Release(models.Model):
    pipeline = models.ForeignKey(Pipeline, on_delete=models.CASCADE, related_name="releases")
    number = models.PositiveIntegerField()
    text = models.TextField()
    ids = models.TextField(default="{}")  # like Pipeline.draft_ids
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.CharField(max_length=200)
    restored_from = models.PositiveIntegerField(null=True)
    summary = models.TextField(default="")  # of what it changed; kept so that a list of releases reads no document

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["pipeline", "number"], name="one_release_per_number")]

    def __str__(self) -> str:
        return f"release {self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A release never changes.")
        super().save(*args, **kwargs)

    @property
    def document(self) -> JsonObject:
        document: JsonObject = load_json(self.text)
        return document


class Variable(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="variables")
    name = models.CharField(max_length=128)
    value = models.TextField()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_variable_per_name")]

    def __str__(self) -> str:
        return self.name


class Secret(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="secrets")
    name = models.CharField(max_length=128)
    ciphertext = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_secret_per_name")]

    def __str__(self) -> str:
        return self.name


class Connection(models.Model):
    """A named way into another system. Its id is never used again, so nothing that is cached under it can go astray."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="connections")
    name = models.CharField(max_length=64)
    type = models.CharField(max_length=16)
    ciphertext = models.TextField()  # of all its JSON
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_connection_per_name")]

    def __str__(self) -> str:
        return self.name


class LinkedAccount(models.Model):
    """The tokens of an account at another service. One with no person is shared by every caller."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    connection = models.ForeignKey(Connection, on_delete=models.CASCADE, related_name="accounts")
    person = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.CASCADE, related_name="+")
    binding = models.CharField(max_length=64)  # a digest of the addresses and the client that it was linked for
    ciphertext = models.TextField()
    linked_at = models.DateTimeField(auto_now_add=True)
    is_revoked = models.BooleanField(default=False)  # by the service, so its owner must link it again
    lease = models.UUIDField(null=True)  # held by the process that is refreshing it
    lease_ends_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "person"], name="one_account_per_person"),
            models.UniqueConstraint(fields=["connection"], condition=models.Q(person=None), name="one_shared_account"),
        ]

    def __str__(self) -> str:
        return str(self.id)


class ValueSpace(models.Model):
    """Holds a pipeline's live values, or those of its tests. Whoever changes one of them locks this row first."""

    pipeline = models.ForeignKey(Pipeline, on_delete=models.CASCADE, related_name="value_spaces")
    is_test = models.BooleanField()
    count = models.PositiveIntegerField(default=0)
    size = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "is_test"], name="one_value_space_per_kind")]

    def __str__(self) -> str:
        return f"{self.count} values"


@receiver(pre_delete, sender=ValueSpace)
def _wait_for_writers(instance: ValueSpace, **_: Any) -> None:
    """A value that a call stored while its pipeline was being deleted would make the deletion fail."""
    ValueSpace.objects.select_for_update().filter(pk=instance.pk).first()


class StoredValue(models.Model):
    """What a Store step keeps. It is found by the digests. `key` and `caller` are for people, and may be masked."""

    id = models.BigAutoField(primary_key=True)
    space = models.ForeignKey(ValueSpace, on_delete=models.CASCADE, related_name="values")
    key_digest = models.CharField(max_length=64)
    caller_digest = models.CharField(max_length=64)
    key = models.TextField()
    caller = models.TextField()
    is_hidden = models.BooleanField(default=False)
    size = models.PositiveIntegerField()
    updated_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True, db_index=True)
    ciphertext = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["space", "key_digest", "caller_digest"], name="one_value_per_key")
        ]

    def __str__(self) -> str:
        return str(self.id)


class Subscription(models.Model):
    """An older client's `resources/subscribe`. It expires by itself, so deleting its pipeline need not wait for it."""

    id = models.CharField(primary_key=True, max_length=64)  # a digest of the client and the URI
    pipeline_id = models.BigIntegerField()
    caller = models.CharField(max_length=64)
    client = models.CharField(max_length=64, db_index=True)
    uri = models.TextField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["pipeline_id", "caller", "expires_at"], name="subscription_by_caller")]

    def __str__(self) -> str:
        return self.id


class Keyring(models.Model):
    """One row. Decrypting its signing key is also the test of TOOLRAIL_SECRET_KEY."""

    salt = models.CharField(max_length=64)
    signing_key = models.TextField()

    def __str__(self) -> str:
        return "keyring"


class ApiKey(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    last_characters = models.CharField(max_length=4)
    pipelines = models.ManyToManyField(Pipeline, related_name="keys")
    scopes = models.TextField(blank=True)  # separated by spaces; none is all
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = [models.F("revoked_at").desc(nulls_first=True), "name"]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name"], condition=models.Q(revoked_at=None), name="one_key_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class AllowedAddress(models.Model):
    """A private address that an admin lets every project's flows reach."""

    host = models.CharField(max_length=253)
    port = models.PositiveIntegerField()
    allowed_by = models.CharField(max_length=200)
    allowed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["host", "port"]
        constraints = [models.UniqueConstraint(fields=["host", "port"], name="one_row_per_address")]

    def __str__(self) -> str:
        return format_address(self.host, self.port)

    @classmethod
    def pairs(cls) -> frozenset[HostAndPort]:
        return frozenset(cls.objects.values_list("host", "port"))


class ChangeMarker(models.Model):
    """One row, rewritten with anything that the runtime caches, so that a poll costs one small read.

    It is random, not a count, because a count could come back to a value already seen after a restore from backup.
    """

    value = models.UUIDField()

    def __str__(self) -> str:
        return str(self.value)


class Run(models.Model):
    """One call. It names its pipeline by slug, so that deleting the pipeline leaves the record."""

    id = models.UUIDField(primary_key=True)  # of version 7, so that runs sort by their start
    # No constraint, because a call may end after its project is deleted. The default is for replicas not yet upgraded.
    project = models.ForeignKey(
        Project, models.DO_NOTHING, "+", db_constraint=False, db_index=False, db_default=DEFAULT_PROJECT_ID
    )
    slug = models.CharField(max_length=64)
    release = models.PositiveIntegerField()
    tool = models.CharField(max_length=128)
    status = models.CharField(max_length=16)
    code = models.CharField(max_length=128)
    started_at = models.DateTimeField()
    duration_ms = models.FloatField(null=True)
    gateway = models.CharField(max_length=16)
    address = models.CharField(max_length=128)
    client = models.CharField(max_length=128)
    protocol = models.CharField(max_length=128)
    caller = models.CharField(max_length=128)
    count = models.PositiveIntegerField()
    stale_at = models.DateTimeField(null=True)
    size = models.PositiveIntegerField()
    words = models.TextField()

    class Meta:
        # One for each set of filters, so that the newest matches are always read in order.
        indexes = [
            models.Index(fields=["slug", "id"], name="run_by_slug"),
            # With the size, so that what each pipeline holds is added up without reading a row.
            models.Index(fields=["slug", "status", "id", "size"], name="run_by_slug_status_size"),
            models.Index(fields=["project", "tool", "slug", "id"], name="run_by_project_tool"),
            models.Index(fields=["project", "tool", "slug", "status", "id"], name="run_by_project_tool_status"),
            models.Index(fields=["project", "id"], name="run_by_project"),
            # The status comes first, because upkeep looks for running and refused calls in all projects.
            models.Index(fields=["status", "project", "id"], name="run_by_status_project"),
        ]

    def __str__(self) -> str:
        return str(self.id)


class RunDetail(models.Model):
    """Apart from its Run, whose id it has, so that lists and searches read only small rows."""

    id = models.UUIDField(primary_key=True)
    text = models.TextField()

    def __str__(self) -> str:
        return str(self.id)


class Tally(models.Model):
    """Its key is described by runtime.history.tallies.TallyKey."""

    pk = models.CompositePrimaryKey("slug", "span", "start", "tool", "status", "bin")
    slug = models.CharField(max_length=64)
    span = models.PositiveIntegerField()
    start = models.BigIntegerField()
    tool = models.CharField(max_length=128)
    status = models.CharField(max_length=16)
    bin = models.SmallIntegerField()
    calls = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.calls} calls"


class HistoryWriter(models.Model):
    """How far one process's history has been stored, so that a batch that is offered again is not counted again."""

    id = models.UUIDField(primary_key=True)
    last_batch = models.BigIntegerField()
    written_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.id)


class Replica(models.Model):
    """A process that serves the gateways, as it last described itself. Only people read this: nothing waits on it."""

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=300)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    is_stopping = models.BooleanField(default=False)
    releases = models.JSONField(default=dict)  # by the pipeline's id: the number, and whether it could be loaded

    class Meta:
        ordering = ["name", "started_at"]

    def __str__(self) -> str:
        return self.name
