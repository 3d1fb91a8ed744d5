"""Values that a status column might accept. It only reads; a probe says which of them it does accept."""

import re
from collections.abc import Iterable, Iterator

from statefence.postgres.catalog import Catalog, Column, Connection, Table, quote
from statefence.postgres.definitions import domain_checks, literals, read_triggers, read_type, with_functions
from statefence.postgres.patterns import like_sample, regex_sample

MAX_LOOKUP = 1000


def listed_values(conn: Connection, catalog: Catalog, table: Table, column: Column) -> list[str]:
    """The labels of its enum, the rows of its lookup table, and the literals of its own CHECKs and domain."""
    values = list(read_type(conn, column.base_oid).labels)
    for key in table.foreign_keys:
        if column.name in key.columns and key.target in catalog.tables:
            values += values_in(conn, catalog.tables[key.target], key.target_columns[key.columns.index(column.name)])
    own = [check.expression for check in table.checks if check.columns == (column.name,)]
    values += literals(" ".join(own + [check.definition for check in domain_checks(conn, column)]))
    return list(dict.fromkeys(values))


def candidate_values(conn: Connection, catalog: Catalog, table: Table, column: Column, bound: str = "") -> list[str]:
    """Every value that the schema names near the column. `bound` is the table's partition constraint."""
    values = listed_values(conn, catalog, table, column)
    kind = read_type(conn, column.base_oid)
    if kind.labels:
        return kind.labels
    checks = [check.expression for check in table.checks if column.name in (check.columns or table.columns)]
    checks += [check.definition for check in domain_checks(conn, column)]
    text = with_functions(conn, "\n".join([*checks, column.default or "", bound]))
    for pattern in literals(text):
        if re.search(r"[%^$*+?[|]", pattern):
            values += [like_sample(pattern, "x"), *(regex_sample(pattern, n, n % 2) or "" for n in range(4))]
    text += "\n".join(trigger.source for trigger in read_triggers(conn, [table]) if trigger.mentions(column.name))
    values += [*literals(text), *_read_by(conn, catalog, table, text)]
    if kind.category == "N":
        values = [near for value in values for near in neighbours(value)]
    return list(dict.fromkeys(values))


def fresh_values(conn: Connection, column: Column, known: Iterable[str]) -> list[str]:
    """Values that no definition names: first some that resemble nothing, then near misses of those `known`."""
    states = list(known)
    match read_type(conn, column.base_oid).category:
        case "E":
            values = []
        case "B":
            values = ["true", "false"]
        case "N":
            values = ["97", "-97", "0.5", *(near for state in states for near in neighbours(state))]
        case _:
            values = ["unlisted", "z", "Z", "9", "", "00000000-0000-4000-8000-000000000097"]
            for state in states:
                values += [state.upper(), state.lower(), f"{state}x", f"x{state}", f"{state} ", state[:-1]]
                values.append(state[:-1] + ("Z" if state.isupper() else "z"))
    return [value for value in dict.fromkeys(values) if value not in states]


def neighbours(value: str) -> list[str]:
    """A whole number and those on either side of it; nothing for other text."""
    return [str(int(value) + step) for step in (0, 1, -1)] if re.fullmatch(r"-?\d{1,18}", value) else []


def values_in(conn: Connection, table: Table, column: str, limit: int = MAX_LOOKUP) -> list[str]:
    name = quote(column)
    query = f"select {name}::text from {table.sql} where {name} is not null limit {limit}"
    return list(dict.fromkeys(value for (value,) in conn.execute(query)))


def _read_by(conn: Connection, catalog: Catalog, table: Table, text: str) -> Iterator[str]:
    """The values in the tables and enums that a function reads, which may serve it as its list."""
    for name in dict.fromkeys(re.findall(r'(?:from|join)\s+([\w."]+)', text, re.IGNORECASE)):
        if (other := catalog.find(name)) and other is not table and other.owned:
            for column in other.columns:
                yield from values_in(conn, other, column)
    casts = re.findall(r"::(?:\w+\.)?\"?(\w+)", text)
    query = "select enumlabel::text from pg_enum join pg_type t on t.oid = enumtypid where typname = any(%s::name[])"
    yield from (label for (label,) in conn.execute(query, [casts]).fetchall())
