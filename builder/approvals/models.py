from django.conf import settings
from django.db import models


class Approver(models.Model):
    """A person or a group that an approval names."""

    question = models.ForeignKey("store.StoredQuestion", models.CASCADE, related_name="+")
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    group = models.CharField(max_length=200, blank=True, db_index=True)

    def __str__(self) -> str:
        return self.group or str(self.person)


class Requester(models.Model):
    """Whoever is known by this may be behind an approval's call, and cannot decide it."""

    question = models.ForeignKey("store.StoredQuestion", models.CASCADE, related_name="+")
    identity = models.CharField(max_length=255)  # a subject, a username or an email, in lower case

    def __str__(self) -> str:
        return self.identity
