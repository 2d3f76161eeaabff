from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("builder", "0014_database_mark")]

    operations = [migrations.AddField(model_name="databasemark", name="witness", field=models.JSONField(null=True))]
