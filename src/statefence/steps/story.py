"""Tells what a list of steps did, as tables that a person can read."""

import json
from collections.abc import Collection, Iterator, Sequence
from textwrap import shorten
from typing import Any

from statefence.steps.attempt import Attempt, Entry, Race, Record
from statefence.steps.step import Fresh, Nested, Ref
from statefence.suite.findings import Finding, Table
from statefence.suite.sql import without_comments

MOVES_SHOWN = 6
ENTRIES_SHOWN = 12
STATEMENT_WIDTH = 220
_INTERLUDES = {"time": "time passes", "settle": "deliveries are drained", "recover": "faults stop; open rows must end"}
_NOT_ALLOWED = ("stale-handle", "not-refused")
Cells = tuple[str, ...]


def story(history: Sequence[Record], finding: Finding) -> tuple[Table, ...]:
    """One line per step. The statements of an overlap get a table of their own, with a column per actor."""
    attempts = [attempt for record in history for attempt in record.attempts]
    owners: dict[str, set[str]] = {}
    for attempt in attempts:
        owners.setdefault(attempt.action.short, set()).add(attempt.action.name)
    ambiguous = {short for short, names in owners.items() if len(names) > 1}
    rows: list[Cells] = []
    races = []
    for number, record in enumerate(history, 1):
        rows += _lines(str(number), record, ambiguous, finding if record is history[-1] else None)
        races += [_columns(number, entry, ambiguous) for entry in record.entries if isinstance(entry, Race)]
    return (Table(tuple(rows)), *races) if rows else ()


def label(attempt: Attempt, ambiguous: Collection[str] = ()) -> str:
    action, send = attempt.action, attempt.send
    name = action.name if action.short in ambiguous else action.short
    args = f"({', '.join(f'{key}={_shown(value)}' for key, value in send.args)})" if send.args else ""
    return f"{name}{args}{f' with {send.handle}' if send.handle else ''}"


def _lines(number: str, record: Record, ambiguous: Collection[str], finding: Finding | None) -> Iterator[Cells]:
    entries: list[Entry] = record.entries
    if isinstance(record.step, str):
        yield number, _INTERLUDES[record.step], "", "", ""
        told = [e for e in entries if isinstance(e, Attempt) and (e.changed or (finding and e is entries[-1]))]
        if finding and finding.rule.endswith("/stuck"):
            # What recovery tried on rows of its own making is beside the point.
            told = [e for e in told if any(m.edges and m.row.ref not in record.born for m in e.effect.moves.values())]
        if len(told) > ENTRIES_SHOWN:
            yield "", f"  ({len(told) - ENTRIES_SHOWN} more events)", "", "", ""
        for attempt in told[-ENTRIES_SHOWN:]:
            yield from _event("", "  ", attempt, ambiguous, finding)
        return
    attempts = record.attempts
    for letter, attempt in zip("abcdefgh", attempts, strict=False):
        yield from _event(number + letter * (len(attempts) > 1), "", attempt, ambiguous, finding)


def _event(
    number: str, indent: str, attempt: Attempt, ambiguous: Collection[str], finding: Finding | None
) -> Iterator[Cells]:
    own = {move.row for move in attempt.own}
    moves = [
        *attempt.own,
        *(m for m in attempt.effect.moves.values() if m.row not in own and (m.edges or not m.before)),
    ]
    lines = [(str(move.row), str(move)) for move in moves[:MOVES_SHOWN]]
    if attempt.row and attempt.row not in own:
        lines.insert(0, (str(attempt.row), attempt.situation.state or ""))
    if len(moves) > MOVES_SHOWN:
        lines.append((f"and {len(moves) - MOVES_SHOWN} more", ""))
    first, *rest = lines or [("", "")]
    yield number, indent + label(attempt, ambiguous), *first, _remark(attempt, finding)
    yield from (("", "", *line, "") for line in rest)


def _remark(attempt: Attempt, finding: Finding | None) -> str:
    what = finding.rule.partition("/")[2] if finding and finding.event == attempt.action.short else ""
    status = attempt.outcome.status
    if what in _NOT_ALLOWED and status == "ok" and _was_forbidden(attempt):
        return "should have been refused"
    if what == "not-applied" and not attempt.own:
        return "should have applied"
    if status == "ok":
        return ", ".join(map(str, attempt.granted)) or ("" if attempt.changed else "changed nothing")
    return {"conflict": "refused", "fault": "interrupted", "hung": "never returned"}.get(status, status)


def _was_forbidden(attempt: Attempt) -> bool:
    found = attempt.situation
    if attempt.row is not None:
        return not attempt.allowed(found)
    unmet = not found.when if isinstance(found.when, bool) else any(m.row.key not in found.when for m in attempt.own)
    return found.stale or unmet


def _columns(number: int, race: Race, ambiguous: Collection[str]) -> Table:
    width = len(race.attempts)
    header = tuple(
        f"{number}{letter * (width > 1)} {label(a, ambiguous)}"
        for letter, a in zip("abcdefgh", race.attempts, strict=False)
    )
    rows = tuple(
        tuple(
            shorten(without_comments(text), STATEMENT_WIDTH, placeholder=" ...") if actor == column else ""
            for column in range(width)
        )
        for actor, text in race.lines
    )
    return Table(rows, header, f"Step {number}, statement by statement")


def _shown(value: Any) -> str:
    if isinstance(value, Ref | Fresh | Nested):
        return str(value)
    return "NULL" if value is None else json.dumps(value, default=str, ensure_ascii=False)
