"""The people who use the builder, and what they did."""

import secrets
import unicodedata
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlsplit

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models, transaction

from runtime.store.notices import announce_change

COMMAND_LINE = "command line"  # who did what a command did; no username has a space
MEMBER = "member"  # the role of someone who is in no project


class Role(models.TextChoices):
    """A person's role in a project. Each can do all that the ones before it can."""

    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        if "\0" in (username or ""):  # PostgreSQL would refuse the query
            raise User.DoesNotExist
        return self.get(username=User.normalize_username(username or ""))

    def create_superuser(self, username: str, password: str | None = None, email: str = "") -> "User":
        user = User(username=User.normalize_username(username), email=email, is_admin=True)
        user.set_password(password)
        with transaction.atomic():
            user.save()
            AuditEvent.objects.create(actor=COMMAND_LINE, action="added person", subject=user.username, detail="admin")
            announce_change()
        return user


class Group(models.Model):
    """People whom a trigger's Sign-in grants can name together."""

    name = models.CharField(max_length=200, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


def new_subject() -> str:
    return secrets.token_hex(16)


class User(AbstractBaseUser):
    """Someone who is no admin and is in no project is a member: they can sign in to servers, and that is all."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(blank=True)
    name = models.CharField(max_length=200, blank=True)
    # Flows store it, so it is random: a row's number can come again, as after a restore from backup.
    subject = models.CharField(max_length=32, unique=True, default=new_subject, editable=False)
    is_admin = models.BooleanField(default=False)  # of the installation, and so of every project
    groups = models.ManyToManyField(Group, related_name="people", blank=True)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"
    REQUIRED_FIELDS = ["email"]

    @classmethod
    def normalize_username(cls, username: Any) -> Any:
        return unicodedata.normalize("NFKC", username).strip().lower() if isinstance(username, str) else username

    def role_in(self, project_id: int) -> Role | None:
        return Role.ADMIN if self.is_admin else self._roles.get(project_id)

    @property
    def can_open_builder(self) -> bool:
        return self.is_admin or bool(self._roles)

    @cached_property
    def _roles(self) -> dict[int, Role]:
        return {each.project_id: Role(each.role) for each in self.memberships.all()}

    @property
    def uses_single_sign_on(self) -> bool:
        return hasattr(self, "provider_account")

    @property
    def role(self) -> str:
        """The highest that this person has in any project."""
        return Role.ADMIN if self.is_admin else max(self._roles.values(), key=Role.values.index, default=MEMBER)


class GroupsProblem(models.TextChoices):
    """Why the provider sent no groups at a person's last login."""

    MISSING = "missing"
    OVERAGE = "overage"  # Entra ID's word for having too many to send


class ProviderAccount(models.Model):
    """Who a person is at the provider of single sign-on. Nothing else identifies them."""

    user = models.OneToOneField(User, on_delete=models.CASCADE, related_name="provider_account")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    # Those of the person's groups that they are in only because the provider says so.
    groups = models.ManyToManyField(Group, related_name="provided_to")
    groups_problem = models.CharField(max_length=16, choices=GroupsProblem, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_person_per_subject")]

    def __str__(self) -> str:
        return self.subject


class Membership(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="memberships")
    project = models.ForeignKey("store.Project", on_delete=models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project")]

    def __str__(self) -> str:
        return self.role


class ApiToken(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="api_tokens")
    label = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"token {self.pk} ({self.label})" if self.label else f"token {self.pk}"


class AuditEvent(models.Model):
    """Names are kept as text, so that an event outlives the person and the thing that it is about."""

    # Null for what concerns the whole installation, which only its admins see.
    project = models.ForeignKey("store.Project", null=True, on_delete=models.SET_NULL, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=50)
    subject = models.CharField(max_length=200, db_index=True)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.subject}"


class DatabaseMark(models.Model):
    """One row, by which a restore from backup is noticed. See `pipelines/witnesses.py`."""

    value = models.CharField(max_length=64)  # on PostgreSQL, what the row was stored as
    witness = models.JSONField(null=True)  # what must agree with a file outside the database

    def __str__(self) -> str:
        return self.value


class TypedName(models.Model):
    """What a pipeline was called when it was made. Until it has a trigger, its document has no place for a name."""

    pipeline = models.OneToOneField("store.Pipeline", on_delete=models.CASCADE, related_name="typed_name")
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class Trial(models.Model):
    """A person's last test run of one block of a draft."""

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    block = models.CharField(max_length=140)  # its id
    record = models.TextField()  # JSON, masked: a run's detail, and the `ids` of the blocks that it reached
    ran_at = models.DateTimeField(auto_now=True)
    progress = models.TextField(default="", db_default="")  # encrypted: what it needs to go on, while it waits

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "user", "block"], name="one_trial_per_block")]

    def __str__(self) -> str:
        return self.block


class Pin(models.Model):
    """The output that a step has in test runs. It is kept outside the document, so that no release can hold one."""

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    step_id = models.CharField(max_length=300)
    # Empty while the step is in the draft. Afterwards its fingerprint, by which a file can bring it back.
    removed_as = models.CharField(max_length=300, blank=True)
    output = models.TextField()  # JSON

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "step_id"], name="one_pin_per_step")]

    def __str__(self) -> str:
        return self.step_id


class DraftChange(models.Model):
    """One change to a draft, kept for undo and redo."""

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    author = models.CharField(max_length=200)
    undone_by = models.CharField(max_length=200, blank=True)
    label = models.CharField(max_length=200)  # reads after "Undo"
    etag_before = models.CharField(max_length=32)
    etag_after = models.CharField(max_length=32)
    splice = models.BinaryField()
    # JSON: for each block whose ids changed, those before and after. Empty if the change is older than ids.
    ids = models.TextField(default="")

    def __str__(self) -> str:
        return self.label


class ToolImport(models.Model):
    """What one import made, so that the next can tell its source's changes from the user's edits."""

    class Source(models.TextChoices):
        OPENAPI = "openapi"
        MCP = "mcp"

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=32)  # by which a tool's `origin`, among the draft's ids, names it
    source = models.CharField(max_length=16, choices=Source, default=Source.OPENAPI)
    title = models.TextField()  # the description's, or the server's
    # These are JSON.
    choices = models.TextField()
    tools = models.TextField()  # by the key in each one's `origin`

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "digest"], name="one_import_per_digest")]

    def __str__(self) -> str:
        return self.digest


class KnownDraft(models.Model):
    """The draft as one person's own edits left it, until they deploy."""

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    author = models.CharField(max_length=200)
    etag = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "author"], name="one_known_draft_each")]

    def __str__(self) -> str:
        return self.etag


class ChatModel(models.Model):
    """A language model that the Chat tab offers. Its fields are those of an Agent step."""

    project = models.ForeignKey("store.Project", on_delete=models.CASCADE, related_name="chat_models")
    provider = models.CharField(max_length=16, choices=[("openai", "OpenAI or compatible"), ("anthropic", "Anthropic")])
    model = models.CharField(max_length=200)
    base_url = models.CharField(max_length=2000, blank=True)
    secret = models.CharField(max_length=128, blank=True)  # the name of the one that holds its API key
    connection = models.CharField(max_length=64, blank=True)  # with one, `base_url` is relative to its base

    class Meta:
        ordering = ["model", "pk"]
        verbose_name = "model"

    def __str__(self) -> str:
        return f"{self.model} at {self.connection or urlsplit(self.base_url).netloc or self.provider}"


class Conversation(models.Model):
    """One person's chat with an agent that has a pipeline's tools."""

    pipeline = models.ForeignKey("store.Pipeline", on_delete=models.CASCADE, related_name="+")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    model = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="+")
    # These are JSON.
    claims = models.TextField(default="{}")
    servers = models.TextField(default="[]")
    turns = models.TextField(default="[]")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "user"], name="one_conversation_each")]

    def __str__(self) -> str:
        return f"conversation {self.pk}"


class ChatQuestion(models.Model):
    """A tool's question, while a chat's turn waits for it. The answer may reach another process than the turn's."""

    id = models.UUIDField(primary_key=True)
    conversation = models.ForeignKey(Conversation, on_delete=models.CASCADE, related_name="questions")
    ticket = models.CharField(max_length=64)  # of the turn
    asked_at = models.DateTimeField(auto_now_add=True)
    # These are encrypted JSON.
    question = models.TextField()
    answer = models.TextField(default="")

    def __str__(self) -> str:
        return str(self.id)
