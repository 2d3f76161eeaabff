import re
from datetime import datetime, timedelta
from functools import cache

from django import template
from django.conf import settings
from django.forms import BoundField
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince
from django.utils.timezone import now

from runtime.document.jsontext import compact_json, pretty_json

register = template.Library()
register.filter("json", compact_json)
register.filter("pretty_json", pretty_json)
register.filter("item", lambda mapping, key: mapping[key])
register.filter("get", lambda mapping, key: mapping.get(key))


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """Drawn in place. A link into the sprite would make the browser parse every icon again for each page."""
    sprite = (settings.ASSETS_DIR / "static/vendor/lucide/sprite.svg").read_text("utf-8")
    symbol = sprite.partition(f'<symbol id="{name}" viewBox="0 0 24 24">')[2].partition("</symbol>")[0]
    if renamed := re.search(r'<use href="#(.+?)"', symbol):
        return icon(renamed[1])
    shapes = mark_safe(" ".join(symbol.split()).replace("> <", "><"))
    return format_html('<svg class="glyph" aria-hidden="true" viewBox="0 0 24 24">{}</svg>', shapes)


@register.simple_tag(takes_context=True)
def project_url(context: template.Context, route: str, **query: str) -> str:
    """Like `url`, for a page that names no pipeline. The link stays in this page's project."""
    return str(context["rights"].url(route, **query))


@register.simple_tag(takes_context=True)
def project_field(context: template.Context) -> SafeString:
    """For every form that is sent to a page that names no pipeline."""
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', context["rights"].parameters.items())


@register.filter
def duration(milliseconds: int) -> str:
    return f"{milliseconds / 1000:g} s" if milliseconds >= 1000 else f"{milliseconds} ms"


@register.filter
def elapsed(milliseconds: float | None) -> str:
    """Formats a measured duration with a sensible number of digits."""
    if milliseconds is None:
        return ""
    if milliseconds < 0.1:
        return "<0.1 ms"
    if milliseconds < 999.5:
        return f"{round(milliseconds, 1 if milliseconds < 10 else 0):g} ms"
    if milliseconds < 120_000:
        return f"{round(milliseconds / 1000, 1):g} s"
    days, seconds = divmod(round(milliseconds / 1000), 86_400)
    parts = [(days, "d"), (seconds // 3600, "h"), (seconds // 60 % 60, "min"), (seconds % 60, "s")]
    first = next(position for position, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount} {unit}" for amount, unit in parts[first : first + 2] if amount)


@register.filter
def styled(field: BoundField) -> SafeString:
    return field.as_widget(attrs={"class": "form-control"})


@register.filter
def ago(moment: datetime) -> SafeString:
    words = "just now" if now() - moment < timedelta(minutes=1) else f"{timesince(moment, depth=1)} ago"
    return format_html('<time datetime="{}" title="{} UTC">{}</time>', moment.isoformat(), f"{moment:%F %T}", words)
