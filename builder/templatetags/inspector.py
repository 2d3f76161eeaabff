from django import template

from builder.assist.problem_list import listed

register = template.Library()
register.filter("with_labels", lambda problems: list(listed(problems)))
