"""Forms about people."""

from django.contrib.auth.forms import BaseUserCreationForm

from builder.models import User


class NewUserForm(BaseUserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username",)

    def clean_username(self) -> str:
        return str(User.normalize_username(self.cleaned_data["username"]))
