from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("builder", "0011_chat_connections")]

    operations = [
        migrations.RenameModel("OpenApiImport", "ToolImport"),
        migrations.AddField(
            model_name="toolimport",
            name="source",
            field=models.CharField(choices=[("openapi", "Openapi"), ("mcp", "Mcp")], default="openapi", max_length=16),
        ),
    ]
