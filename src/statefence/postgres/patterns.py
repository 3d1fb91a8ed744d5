"""Strings that are likely to match a regular expression or a LIKE pattern."""

import re
import string
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

MAX_REPEAT = 300

_ALPHABET = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + string.punctuation + " "
_POSIX = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "xdigit": "0-9a-f"}
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}


def like_sample(pattern: str, filler: str) -> str:
    return re.sub(r"\\(.)|[%_]", lambda part: part[1] or (filler if part[0] == "%" else "x"), pattern)


def regex_sample(pattern: str, choice: int = 0, stretch: int = 1) -> str | None:
    """`choice` selects among alternatives and characters; an open repetition is taken `stretch` times."""
    pattern = re.sub(r"\[:(\w+):\]", lambda name: _POSIX.get(name[1], " "), pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(re.sub(r"\\[mMy]", "", pattern))
    except (re.error, OverflowError):
        return None
    return _sample(tree, choice, stretch)


def _sample(tree: Any, choice: int, stretch: int) -> str:
    text = ""
    for operator, value in tree:
        match operator.name:
            case "LITERAL":
                text += chr(value)
            case "ANY" | "NOT_LITERAL":
                text += _ALPHABET.replace(chr(value or 0), "")[choice % 26]
            case "IN":
                text += _member(value, choice)
            case "BRANCH":
                text += _sample(value[1][choice % len(value[1])], choice, stretch)
            case "SUBPATTERN":
                text += _sample(value[-1], choice, stretch)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = value
                text += _sample(body, choice, 1)[:MAX_REPEAT] * min(max(least, stretch), most, MAX_REPEAT)
    return text


def _member(items: list[tuple[Any, Any]], choice: int) -> str:
    parts = []
    for operator, value in items:
        match operator.name:
            case "NEGATE":
                parts.append("^")
            case "LITERAL":
                parts.append(re.escape(chr(value)))
            case "RANGE":
                parts.append("-".join(re.escape(chr(end)) for end in value))
            case "CATEGORY":
                parts.append(_CATEGORIES[value.name.removeprefix("CATEGORY_")])
    members = re.findall(f"[{''.join(parts)}]", _ALPHABET) or ["x"]
    return str(members[choice % len(members)])
