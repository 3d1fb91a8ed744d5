"""TLA+ values, as TLC prints them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(r'\s*("(?:[^"\\]|\\.)*"|<<|>>|\|->|:>|@@|\.\.|-?\w+|\S)', re.DOTALL)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r", "\f": "\\f"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


class ModelValue(str):
    """A name from a configuration. It equals the string of that name, which is how a database would hold it."""


@dataclass(frozen=True)
class Function:
    """Also a record or a sequence, which TLA+ does not tell apart from functions."""

    pairs: frozenset[tuple[Any, Any]]

    @classmethod
    def sequence(cls, items: Iterable["Value"]) -> "Function":
        return cls(frozenset(enumerate(items, 1)))

    @property
    def items(self) -> list[tuple[Any, Any]]:
        return sorted(self.pairs, key=lambda pair: _order(pair[0]))

    @property
    def values(self) -> list[Any]:
        return [value for _, value in self.items]

    @property
    def is_sequence(self) -> bool:
        return {key for key, _ in self.pairs if type(key) is int} == set(range(1, len(self.pairs) + 1))


Value = bool | int | str | frozenset[Any] | Function | None
"""Only a database has None."""


def parse(text: str) -> Value:
    """Raises ValueError on what is no finite value, such as `Nat`."""
    reader = Reader(text, 0)
    value: Value = reader.value()
    if text[reader.position :].strip():
        raise ValueError(text)
    return value


class Reader:
    def __init__(self, text: str, position: int) -> None:
        self._text, self.position = text, position

    def value(self) -> Any:
        token = self._next()
        if token == "<<":
            return Function.sequence(self._list(">>"))
        if token == "{":
            return frozenset(self._list("}"))
        if token in ("[", "("):
            return self._record() if token == "[" else self._function()
        if token[0] == '"' and len(token) > 1:
            return re.sub(r"\\.", lambda escape: _UNESCAPES.get(escape[0], escape[0]), token[1:-1])
        if token.removeprefix("-").isdecimal():
            return frozenset(range(int(token), int(self._next()) + 1)) if self._skip("..") else int(token)
        if not re.fullmatch(r"\w+", token):
            raise ValueError(token)
        return {"TRUE": True, "FALSE": False}.get(token, ModelValue(token))

    def _list(self, end: str) -> list[Value]:
        items: list[Value] = []
        while not self._skip(end):
            if items:
                self._expect(",")
            items.append(self.value())
        return items

    def _record(self) -> Function:
        pairs = []
        while True:
            key = self._next()
            self._expect("|->")
            pairs.append((key, self.value()))
            if self._expect(",", "]") == "]":
                return Function(frozenset(pairs))

    def _function(self) -> Function:
        pairs = []
        while True:
            key = self.value()
            self._expect(":>")
            pairs.append((key, self.value()))
            if self._expect("@@", ")") == ")":
                return Function(frozenset(pairs))

    def _next(self) -> str:
        if not (token := _TOKEN.match(self._text, self.position)):
            raise ValueError("The value breaks off.")
        self.position = token.end()
        return token[1]

    def _expect(self, *tokens: str) -> str:
        if (token := self._next()) not in tokens:
            raise ValueError(token)
        return token

    def _skip(self, wanted: str) -> bool:
        token = _TOKEN.match(self._text, self.position)
        if token and token[1] == wanted:
            self.position = token.end()
            return True
        return False


def show(value: Value) -> str:
    if isinstance(value, Function):
        if value.is_sequence:
            return f"<<{', '.join(map(show, value.values))}>>"
        if all(type(key) is str and key.isidentifier() for key, _ in value.pairs):
            return f"[{', '.join(f'{key} |-> {show(item)}' for key, item in value.items)}]"
        return f"({' @@ '.join(f'{show(key)} :> {show(item)}' for key, item in value.items)})"
    if isinstance(value, frozenset):
        return f"{{{', '.join(map(show, sorted(value, key=_order)))}}}"
    if type(value) is str:
        return f'"{value.translate(str.maketrans(_ESCAPES))}"'
    return "NULL" if value is None else str(value).upper() if isinstance(value, bool) else str(value)


def plain(value: Value) -> Any:
    """`value` as JSON would hold it."""
    if isinstance(value, Function):
        return [*map(plain, value.values)] if value.is_sequence else {str(k): plain(v) for k, v in value.items}
    if isinstance(value, frozenset):
        return [plain(item) for item in sorted(value, key=_order)]
    return str(value) if isinstance(value, str) else value


def _order(value: Value) -> tuple[int, str]:
    return (value, "") if type(value) is int else (0, show(value))
