"""The Django project: the editor, the API and the commands."""
