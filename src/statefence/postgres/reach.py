"""Finds what in a schema file would reach beyond its own database."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from statefence.postgres.commands import Word, outline, words

_ON = r"(comment|security label( for \S+)?) on"
_GRANT = r"(grant|revoke) "
_WRITE = r"(update|insert into|delete from)( only)?( pg_catalog \.)?"
_RUNS_CODE = re.compile(r"(do|call|select|with)\b", re.IGNORECASE)
_DEFINES_CODE = re.compile(r"create (?:or replace )?(?:function|procedure) ")
_NAME_BEFORE_BRACKET = re.compile(r'\b(\w++)"?\s*\(')
_BEFORE_STATEMENT = {";", "begin", "then", "else", "loop"}


@dataclass(frozen=True)
class Reach:
    pattern: str
    """Matches the start of a statement's outline."""
    problem: str


def _on(kinds: str) -> str:
    """Statements on objects of these kinds. A table may be named `database` too."""
    return rf"((create|alter|drop|{_ON}) ({kinds})\b|{_GRANT}.*\bon ({kinds}) (?!to |from |[,.]))"


DATABASES = Reach(
    rf"{_on('database')}|{_WRITE} pg_(database|db_role_setting)\b",
    "A schema file may hold no statement on a database. Remove it, or dump without --create. "
    "Set a database's defaults from the migrate command.",
)
SYSTEM = Reach(
    rf"{_on('tablespace|subscription|parameter')}|alter system\b|(prepare transaction|(commit|rollback) prepared) '",
    "A schema file may hold no statement on a tablespace, a subscription or the server as a whole. Remove it.",
)
FILES = Reach(
    r"copy\b(?!.* (from|to) std(in|out)\b).* (from|to)\b",
    "A schema file may not COPY to or from the server's files or programs. Put the rows after COPY ... FROM stdin.",
)
ROLES = Reach(
    rf"(create|alter|drop|{_ON}) (role|group|user(?! mapping (for|if) ))\b|(drop|reassign) owned\b"
    rf"|{_GRANT}(?!.*\bon\b).* (to|from)\b|{_WRITE} pg_auth(id|_members)\b",
    "Roles belong to the whole server, so a schema file may not change them on one that is given by URL. "
    "Remove the statement, or use --postgres local or container.",
)


class Reaches:
    """Reads statements in the order that they run, as one may call a function that an earlier one defined."""

    def __init__(self) -> None:
        self._functions: dict[str, set[Reach]] = {}

    def of(self, text: str) -> set[Reach]:
        statement = words(text)
        head = outline(statement)
        found = _matching(head)
        if head.startswith("do "):
            found |= self._of_body(statement)
        elif _DEFINES_CODE.match(head) and (name := _NAME_BEFORE_BRACKET.search(text.lower())):
            self._functions[name[1]] = self._of_body(statement) | self._of_calls(text[name.end() :])
        return found | self._of_calls(text) if _RUNS_CODE.match(head) else found

    def _of_calls(self, text: str) -> set[Reach]:
        names = _NAME_BEFORE_BRACKET.findall(text.lower())
        return {reach for name in names for reach in self._functions.get(name, ())}

    def _of_body(self, statement: list[Word]) -> set[Reach]:
        return {reach for word in statement if word.string for reach in _in_code(word.string)}


def _matching(head: str) -> set[Reach]:
    return {reach for reach in (DATABASES, SYSTEM, FILES, ROLES) if re.match(reach.pattern, head)}


def _in_code(code: str) -> Iterator[Reach]:
    """What PL/pgSQL visibly runs: its statements and, where it has an EXECUTE, strings that could be executed."""
    body = words(code)
    dynamic = Word("execute") in body or body[:1] == [Word("do")]
    for statement in _statements(body):
        head = outline(statement)
        yield from _matching(head)
        if dynamic and (re.search(r"\b(execute|do)\b|=", head) and not re.match(r"(raise|update|if|elsif)\b", head)):
            for word in statement:
                yield from _in_code(word.string) if word.string else ()


def _statements(body: list[Word]) -> Iterator[list[Word]]:
    start = 0
    for index, word in enumerate(body):
        if word.text in _BEFORE_STATEMENT:
            yield body[start:index]
            start = index + 1
    yield body[start:]
