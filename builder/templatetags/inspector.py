from django import template

from builder.editor.assist.problem_list import block_title, listed
from builder.editor.assist.servers import servers_for

register = template.Library()
register.filter(block_title)
register.filter("kind_icon", lambda kind: {"resource": "file-text", "prompt": "message-square"}.get(kind, "blocks"))
register.filter("with_labels", lambda problems: list(listed(problems)))
register.filter("servers_for", lambda document, form: servers_for(document, form.block_key, form.name))
