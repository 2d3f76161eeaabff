"""Writes the templates of an imported step. Text from outside enters one only through these."""

import json
import re

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = {
    *("true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if"),
    *("import", "let", "loop", "package", "namespace", "return", "var", "void", "while"),
}


def escaped(text: str) -> str:
    return text.replace("{{", "{{ '{{' }}")


def unescaped(text: str) -> str | None:
    """None if the text has a real placeholder."""
    plain = text.replace(escaped("{{"), "{{")
    return plain if escaped(plain) == text else None


def template(expression: str) -> str:
    return f"{{{{ {expression} }}}}"


def literal(text: str) -> str:
    return "'" + json.dumps(text, ensure_ascii=False)[1:-1].replace("'", "\\'") + "'"


def member(owner: str, name: str, optional: bool = False) -> str:
    mark = "?" if optional else ""
    is_plain = _IDENTIFIER.fullmatch(name) and name not in _RESERVED
    return f"{owner}.{mark}{name}" if is_plain else f"{owner}[{mark}{literal(name)}]"


def joined(value: str, kind: str, separator: str, explode: bool) -> str:
    """Returns a CEL expression that joins an array or an object into one string."""
    if kind == "array":
        return f"{value}.map(each, string(each)).join({literal(separator)})"
    pair = f"key + {literal('=' if explode else ',')} + string({value}[key])"
    return f"{value}.map(key, {pair}).sort().join({literal(separator)})"
