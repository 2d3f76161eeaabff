import json
from typing import Any

from django.db import migrations, models


def mark_questions(apps: Any, schema_editor: Any) -> None:
    """A migration has no key to take their payloads out with. Marked, they are hidden until they are deleted."""
    questions = apps.get_model("store", "StoredQuestion").objects
    releases = apps.get_model("store", "Release").objects.filter(pk__in=questions.values("run__release"))
    for pk, text in releases.values_list("pk", "text").iterator(1):
        if json.loads(text)["trigger"].get("recordPayloads") is False:
            questions.filter(run__release=pk).update(without_payloads=models.F("ciphertext"))


class Migration(migrations.Migration):
    dependencies = [("store", "0012_durable_runs")]

    operations = [
        migrations.AddField(model_name="storedquestion", name="without_payloads", field=models.TextField(null=True)),
        migrations.RunPython(mark_questions, migrations.RunPython.noop),
    ]
