"""The ways in which a text turns up again: escaped for JSON, a URL, HTML or Python, or in base64."""

import base64
import html
import json
import re
from functools import lru_cache
from html.entities import html5
from urllib.parse import quote, quote_plus

from runtime.document.jsontext import compact_json

_SHORTEST_BASE64 = 8
_BACKSLASHES = r"\\{1,8}"  # each JSON text around another doubles them
_LETTER_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_CDATA_BREAK = r"(?:\]\]>|<!\[CDATA\[)*"


def escaped_forms(text: str) -> set[str]:
    """As it is, and as Toolrail itself writes it: in JSON, a script's output or XML, those within JSON, or a URL."""
    if text.isascii() and text.isalnum():
        return {text}
    printed = repr(text + '"')[1:-2]  # A double quote makes Python escape the single ones.
    escaped = {compact_json(text)[1:-1], json.dumps(text)[1:-1], printed, repr(text)[1:-1]}
    in_element = html.escape(text, quote=False)
    in_markup = {html.escape(text), in_element, in_element.replace('"', "&quot;")}
    twice = {compact_json(form)[1:-1] for form in escaped | in_markup}
    in_urls = (quoted(text, safe, errors="replace") for quoted in (quote, quote_plus) for safe in ("", "/"))
    return {text, *escaped, *in_markup, *twice, *in_urls}


def base64_forms(text: str) -> set[str]:
    """By itself, and at each of the three offsets that it can have inside a longer text, such as user:password."""
    data = text.encode(errors="replace")
    whole = base64.b64encode(data).decode()
    forms = {whole, whole.rstrip("="), quote(whole, safe="")}
    for offset in range(3):
        # The characters at either end also hold bits of what stands beside the text.
        forms.add(base64.b64encode(bytes(offset) + data).decode()[(0, 2, 3)[offset] : (offset + len(data)) * 4 // 3])
    forms |= {form.replace("+", "-").replace("/", "_") for form in forms} | {form.replace("/", "\\/") for form in forms}
    return {form for form in forms if len(form) >= _SHORTEST_BASE64}


def never_escaped_part(text: str) -> str:
    """Its longest run of plain letters and digits, which is quicker to look for than `any_escaping`."""
    return max(re.split(r"[^A-Za-z0-9]+", text), key=len)


@lru_cache(maxsize=1024)
def any_escaping(text: str) -> re.Pattern[str]:
    """Each server has its own idea of which characters to escape, and how."""
    parts = re.findall(r"[A-Za-z0-9]+|\\+|.", text, re.DOTALL)
    return re.compile("".join(part if part.isascii() and part.isalnum() else _spellings(part) for part in parts))


def _spellings(part: str) -> str:
    character, code = part[0], ord(part[0])
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    names = (re.escape(name) for name, value in html5.items() if value == character and name.endswith(";"))
    coded = [
        "".join(f"{_BACKSLASHES}u{unit}" for unit in units),
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        f"%{code:02x}|{_BACKSLASHES}x{code:02x}",
        f"&(?:amp;)?(?:{'|'.join([f'#0*{code};', f'#x0*{code:x};', *names])})",
    ]
    if character == "\\":
        return rf"(?:(?i:{'|'.join(coded)})|\\){{{len(part)},{8 * len(part)}}}"
    plain = [rf"\\{{0,8}}{re.escape(character)}"] + [r"\+"] * (character == " ")
    plain += [_BACKSLASHES + _LETTER_ESCAPES[character]] if character in _LETTER_ESCAPES else []
    around = _CDATA_BREAK * (character in ">\r")
    return f"{around}(?:(?i:{'|'.join(coded)})|{'|'.join(plain)}){around}"


def from_base64(text: str) -> str:
    """Empty unless it is a text in base64."""
    try:
        return "" if len(text) % 4 else base64.b64decode(text, validate=True).decode()
    except ValueError:
        return ""
