"""The trigger's Documentation or a model's answer, as HTML that can run nothing and load nothing."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

_MOST_CHARACTERS = 100_000  # parsing more would hold up the page for seconds
_HEADINGS_ABOVE = 2  # the page's own h1 and h2


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        try:
            return urlsplit(url.strip()).scheme in ("", "http", "https", "mailto")
        except ValueError:
            return False


# Without its rule, an image is shown as a link to it. The content security policy would not load it.
_MARKDOWN = _Markdown("js-default", {"html": False}).disable("image")


def as_html(markdown: str) -> SafeString:
    if len(markdown) > _MOST_CHARACTERS:
        return format_html("<pre>{}</pre>", markdown)
    tokens = _MARKDOWN.parse(markdown)
    for token in _all_of(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + _HEADINGS_ABOVE, 6)}"
        elif token.type == "link_open":
            token.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
        elif style := token.attrs.pop("style", None):  # a column's alignment; the policy forbids the attribute
            token.attrSet("class", f"to-{str(style).removeprefix('text-align:')}")
    return SafeString(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _all_of(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or ()
