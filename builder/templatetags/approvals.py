from datetime import datetime

from django import template
from django.utils.html import format_html
from django.utils.timesince import timeuntil
from django.utils.timezone import now

from builder.approvals.navigation import waiting_count
from builder.approvals.readable import Readable, visible

register = template.Library()
register.filter("visible", visible)
register.simple_tag(lambda value: format_html('<div class="readable">{}</div>', Readable(value).html), name="readable")
register.simple_tag(waiting_count, name="approvals_waiting")


@register.filter
def time_left(end: datetime, units: int = 2) -> str:
    return "under a minute" if (end - now()).total_seconds() < 60 else timeuntil(end, depth=units)
