"""The filters of the Runs page and of the API, as they come in a query string."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms

from builder.runs.search import RunSearch
from runtime.history.entry import LABEL_LENGTH, STATUSES


class _Lowered(forms.CharField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").lower()


class _Time(forms.DateTimeField):
    """A time, clamped to a range that cannot overflow when it is converted to UTC."""

    def to_python(self, value: Any) -> datetime | None:
        time = super().to_python(value)
        return time and min(max(time, datetime(1970, 1, 1, tzinfo=UTC)), datetime(9000, 1, 1, tzinfo=UTC))


class RunFilters(forms.Form):
    pipeline = _Lowered(required=False, max_length=64, help_text="A slug.")
    tool = forms.CharField(
        required=False, max_length=LABEL_LENGTH, help_text="A tool's name, resource:<name> or prompt:<name>."
    )
    status = _Lowered(required=False, help_text=f"One of {', '.join(STATUSES)}.")
    search = forms.CharField(required=False, max_length=500, help_text="Words, or the start of a run's id.")
    since = _Time(required=False, help_text="An ISO 8601 time; UTC unless it has an offset.")
    until = _Time(required=False, help_text="The same. Runs that began before it.")
    before = forms.UUIDField(required=False, help_text="Where the page begins, as `next` gives it.")

    def clean_status(self) -> str:
        status: str = self.cleaned_data["status"]
        if status and status not in STATUSES:
            raise forms.ValidationError(f"Must be one of {', '.join(STATUSES)}.")
        return status

    @property
    def problems(self) -> list[str]:
        return [f"{name}: {message}" for name, messages in self.errors.items() for message in messages]

    def as_search(self) -> RunSearch:
        return RunSearch(**self.cleaned_data)


class PageRunFilters(RunFilters):
    def as_search(self) -> RunSearch:
        """The page's Until is a whole minute, and takes that minute in."""
        search = super().as_search()
        if search.until and re.fullmatch(r"[^:]*:\d\d", self.data["until"].strip()):
            return replace(search, until=search.until + timedelta(minutes=1))
        return search
