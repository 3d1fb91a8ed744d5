"""Splits a SQL file into commands as psql does. PostgreSQL's parser cannot, as COPY data and `\\` lines are not SQL."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import postgast
from postgast import pg_query_pb2 as nodes

from statefence.suite.sql import COMMENTS

_LEXEME = re.compile(
    r"""(?P<comment>--[^\n]*) | (?P<block>/\*) | (?P<dollar>\$(?:[^\W\d]\w*)?\$) | (?P<meta>\\[^\n]*)
      | [eE]'(?:[^'\\]++|\\.|'')*+'? | '[^']*+'? | "[^"]*+"? | (?P<word>\w[\w$]*) | \S""",
    re.VERBOSE | re.DOTALL,
)
_BLOCK_EDGE = re.compile(r"/\*|\*/")
_END_OF_DATA = re.compile(r"^\\\.[ \t]*$", re.MULTILINE)
_DOWN = re.compile(r"--\s*(migrate:down|\+goose down|\+migrate down)\b", re.IGNORECASE)
_FROM_STDIN = re.compile(r"copy .* from stdin\b")
_STRINGS = {nodes.SCONST, nodes.USCONST}


@dataclass(frozen=True)
class Command:
    line: int
    text: str
    """A statement without its semicolon, or a line that starts with a backslash."""
    data: str | None = None
    """The rows that follow COPY ... FROM stdin."""


@dataclass(frozen=True)
class Word:
    text: str
    """Folded to lower case. Every string is `'` and every quoted name `"`, so that neither can pass for a keyword."""
    string: str = ""
    """What a string holds."""


def split_commands(text: str) -> Iterator[Command]:
    """The commands of a file, up to the part that undoes a migration. What is malformed is left for the server."""
    position, line = 0, 1
    while span := _next_command(text, position):
        start, end = span
        line += text.count("\n", position, start)
        statement, data = text[start:end].removesuffix(";").rstrip(), None
        if statement[:4].lower() == "copy" and _FROM_STDIN.match(outline(words(statement))):
            first = text.find("\n", end) + 1 or len(text)
            last = _END_OF_DATA.search(text, first)
            data, end = (text[first : last.start()], last.end()) if last else (text[first:], len(text))
        if statement:
            yield Command(line, statement, data)
        position, line = end, line + text.count("\n", start, end)


def words(text: str) -> list[Word]:
    """The tokens of SQL or PL/pgSQL. Of text that breaks off inside a string, those before the break."""
    try:
        tokens = postgast.scan(text).tokens
    except postgast.PgQueryError as error:
        return words(text[: min(error.cursorpos, len(text)) - 1]) if error.cursorpos > 0 else []
    data = text.encode()
    return [_word(data[t.start : t.end].decode(), t.token) for t in tokens if t.token not in COMMENTS]


def outline(statement: list[Word]) -> str:
    """The words outside brackets, with a space between them."""
    kept, depth = [], 0
    for word in statement:
        depth += word.text == "("
        if depth == 0:
            kept.append(word.text)
        depth -= word.text == ")" and depth > 0
    return " ".join(kept)


def _word(text: str, token: int) -> Word:
    if token not in _STRINGS:
        return Word('"' if '"' in text else text.lower())
    if text.startswith("$"):
        tag = text.index("$", 1) + 1
        return Word("'", text[tag:-tag])
    return Word("'", text[text.find("'") + 1 : -1].replace("''", "'"))


def _next_command(text: str, position: int) -> tuple[int, int] | None:
    start, brackets, blocks, previous = None, 0, 0, ""
    while lexeme := _LEXEME.search(text, position):
        kind, position = lexeme.lastgroup, lexeme.end()
        if kind == "comment":
            if start is None and _DOWN.match(lexeme[0]):
                return None
            continue
        if kind == "block" and (closed := _end_of_comment(text, position)):
            position = closed
            continue
        if kind == "meta":
            return lexeme.span() if start is None else (start, lexeme.start())
        start = lexeme.start() if start is None else start
        word = lexeme[0].lower() if kind == "word" else lexeme[0]
        if kind in ("dollar", "block"):
            close = text.find(word, position) if kind == "dollar" else -1
            position = close + len(word) if close >= 0 else len(text)
        elif word == ";" and brackets <= 0 and blocks == 0:
            return start, position
        brackets += (word == "(") - (word == ")")
        if (previous, word) == ("begin", "atomic") and brackets == 0:
            blocks += 1
        elif blocks and word == "end" and previous in (";", "atomic"):  # The END of a CASE follows neither.
            blocks -= 1
        previous = word
    return None if start is None else (start, len(text))


def _end_of_comment(text: str, position: int) -> int | None:
    depth = 1
    for edge in _BLOCK_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return None
