"""The text of a drafted spec."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from statefence.draft.findings import QUESTIONS
from statefence.draft.sketch import Sketch
from statefence.postgres.catalog import Catalog, Table, quote
from statefence.postgres.status_columns import words_of
from statefence.suite import toml
from statefence.suite.spec import Guess

Child = tuple[str, Sequence[str]]
"""A child's lifecycle, and its columns that hold the parent's key."""

_HEAD = (
    "# A draft: `statefence check` says what to fill in next. Correct each key on this list and take it off;\n"
    "# delete the list when the spec is finished."
)
_DEADLINES = frozenset({"until", "expires", "expiry", "deadline", "after", "scheduled", "heartbeat", "lease", "locked"})

NO_LIFECYCLE = f"""{_HEAD}
draft = ["table", "states", "initial", "terminal"]

# No status column was found. Which table holds the lifecycle, and where is the state?
# table = "job"
# column = "state"
# expression = "case when locked_at is not null then 'running' else 'waiting' end"
states = []
initial = []
terminal = []
"""


def spec_text(catalog: Catalog, sketch: Sketch, children: Sequence[Child]) -> str:
    found, guesses = sketch.found, dict(sketch.guesses)
    if children:
        guesses["children"] = "foreign keys"

    def named(states: Iterable[str]) -> list[str]:
        return [sketch.names[state] for state in states]

    def asked(key: Guess, known: object) -> list[str]:
        basis = f"A guess, from {guesses.get(key)}." if known else "Unknown."
        return [toml.comment(f"{basis} {QUESTIONS[key]}")] if key in guesses else []

    def entry(key: Guess, value: toml.Value) -> list[str]:
        return [*asked(key, value), toml.pair(key, value)]

    codes = {name: int(s) if found.numeric and re.fullmatch(r"-?\d+", s) else s for s, name in sketch.names.items()}
    lines = [
        _HEAD,
        toml.pair("draft", [key for key in QUESTIONS if key in guesses]),
        "",
        toml.pair("table", table_name(catalog, found.table)),
        toml.pair("column", found.column.name),
        *([] if found.table.primary_key else entry("key", sketch.key)),
        *entry("states", list(codes) if all(name == code for name, code in codes.items()) else codes),
        *entry("initial", named(sketch.initial)),
        *entry("terminal", named(sketch.terminal)),
        *([toml.pair("guard", sketch.guard)] if sketch.guard != "none" else []),
        "",
        *_questions(sketch),
    ]
    if sketch.implied:
        lines += ["", "[implies]", *(toml.pair(sketch.names[state], kinds) for state, kinds in sketch.implied.items())]
    for index, (name, via) in enumerate(children):
        lines += ["", *(asked("children", name) if index == 0 else ()), "[[children]]", toml.pair("spec", name)]
        lines.append(toml.pair("via", via[0] if len(via) == 1 else via))
    if sketch.edges:
        edges = [(sketch.names[old], sketch.names[new]) for old, new in sketch.edges]
        lines += ["", *asked("events", edges), events_text(edges)]
    else:
        lines += ["", *_events_question(sketch)]
    return "\n".join(lines) + "\n"


def events_text(edges: Sequence[tuple[str, str]], taken: Iterable[str] = ()) -> str:
    """One event for each state that the `edges` lead to, under a name that is not `taken`."""
    names, tables = set(taken), []
    for new in dict.fromkeys(new for _, new in edges):
        name = free_name(f"to_{plain_name(new)}", names)
        sources = [old for old, target in edges if target == new]
        tables.append(f"[events.{toml.key(name)}]\n{toml.pair('from', sources)}\n{toml.pair('to', new)}")
    return "\n\n".join(tables)


def table_name(catalog: Catalog, table: Table) -> str:
    return str(table) if catalog.find(str(table)) is table else table.sql


def plain_name(text: str) -> str:
    """Fit for a file, a lifecycle or an event."""
    encoding = sys.getfilesystemencoding()
    return re.sub(r"\W+", "_", text.encode(encoding, "replace").decode(encoding)).strip("_").lower() or "unnamed"


def free_name(wanted: str, taken: set[str]) -> str:
    """Adds the name that it gives to those `taken`."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name)
    return name


def _questions(sketch: Sketch) -> Iterator[str]:
    yield "# What does a wrong transition cost: trust, tenancy, data-loss or stuck-work? How many places write it?"
    yield '# damage = "stuck-work"'
    yield "# writers = 1"
    columns = sketch.found.table.columns.values()
    if clock := [c.name for c in columns if c.type.startswith("timestamp") and _DEADLINES & set(words_of(c.name))]:
        yield "# Does an event wait for these times to pass?"
        yield toml.comment(toml.pair("clock", clock))


def _events_question(sketch: Sketch) -> Iterator[str]:
    yield "# Which moves does the code make? `statefence learn 'TEST COMMAND'` proposes those that your tests take."
    if sketch.refused:
        edges = ", ".join(f"{sketch.names[old]} -> {sketch.names[new]}" for old, new in sketch.refused)
        yield toml.comment(f"A trigger refuses {edges}.")
    table, column = sketch.found.table, quote(sketch.found.column.name)
    row = " and ".join(f"{quote(name)} = :{name}" for name in sketch.key)
    statement = f"update {table.sql} set {column} = 'NEW' where {row} and {column} = 'OLD'"
    yield from ("# [events.NAME]", '# from = ["OLD"]', '# to = "NEW"')
    yield toml.comment(toml.pair("sql", re.sub(r'"([a-z_][a-z0-9_]*)"', r"\1", statement)))
    yield '# Or, in the place of sql: call = "package.module:function"'
