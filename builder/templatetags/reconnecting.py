from django import template

from builder.edits.tools import comeback_of

register = template.Library()
register.simple_tag(comeback_of)


@register.filter
def arguments_noun(kind: str) -> str:
    """The part of a definition that says what `args` holds."""
    return {"tool": "schemas", "resource": "URI", "prompt": "arguments"}[kind]
