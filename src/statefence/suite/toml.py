"""Writes TOML in which users' names stay text."""

import json
import re
from collections.abc import Mapping, Sequence

Value = str | int | Sequence["Value"] | Mapping[str, "Value"]


def pair(name: str, content: Value) -> str:
    return f"{key(name)} = {value(content)}"


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value(name)


def value(content: Value) -> str:
    if isinstance(content, str | int):
        return json.dumps(content, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(content, Mapping):
        return f"{{ {', '.join(pair(*item) for item in content.items())} }}"
    return f"[{', '.join(map(value, content))}]"


def comment(text: str) -> str:
    return f"# {one_line(text)}".rstrip()


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
