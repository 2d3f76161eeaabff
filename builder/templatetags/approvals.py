from django import template
from django.utils.html import format_html

from builder.approvals.readable import Readable, visible

register = template.Library()
register.filter("visible", visible)
register.simple_tag(lambda value: format_html('<div class="readable">{}</div>', Readable(value).html), name="readable")
