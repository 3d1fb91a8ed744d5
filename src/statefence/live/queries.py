"""Counts the rows that a query returns, on the server: an invariant's, or the open children of ended parents."""

import json
import re
from time import perf_counter

import postgast

from statefence.live.counts import SAMPLE_CHARACTERS, SAMPLE_ROWS, Count
from statefence.live.rules import OpenChild, Rule
from statefence.live.view import View
from statefence.postgres.catalog import Connection, Stored, quote
from statefence.postgres.oids import INTEGER_TYPES
from statefence.suite import sql
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Table

IDENTIFIED_ROWS = 10_000
# A read-only transaction allows these, and a rollback does not undo them.
_SIDE_EFFECTS = re.compile(
    r"dblink\w*|lo_export|pg_(try_)?advisory_\w+|pg_(terminate|cancel)_backend|pg_stat\w*_reset\w*|pg_promote"
    r"|pg_reload_conf|pg_switch_wal|pg_wal_replay_\w+|pg_(create|copy|drop)_\w+|pg_logical_\w+|pg_file_\w+"
    r"|pg_replication_slot_advance|pg_replication_origin_advance|pg_(start|stop)_backup|pg_backup_\w+|pg_rotate_logfile"
)
# A first column of another type, such as an age, may differ between two looks at one row.
_IDENTITY = """
case when pg_typeof(first) = any('{int2,int4,int8,text,varchar,uuid}'::regtype[])
     then md5(coalesce(first::text, '')) else '' end
"""


def count_rows(conn: Connection, rule: Rule, query: str, *, samples: bool) -> Count:
    """A binary result makes psycopg use the extended protocol, which takes only one statement."""
    for name in postgast.extract_functions(sql.parse(query)):
        if _SIDE_EFFECTS.fullmatch(name.rpartition(".")[2]):
            raise CannotRun(f"The query calls {name}, which does more than read, and is refused.")
    began, source = perf_counter(), f"(\n{query}\n) offender"
    [(rows,)] = conn.execute(f"select count(*) from {source}", binary=True).fetchall()
    seconds = perf_counter() - began
    if not (rows and samples):
        return Count(rule, rows, seconds)
    found = conn.execute(f"select to_json(offender.*)::text from {source} limit {SAMPLE_ROWS}", binary=True)
    shown = [json.loads(text, object_pairs_hook=list, parse_float=str) for (text,) in found]
    header = tuple(name for name, _ in shown[0]) if shown else ()
    cells = tuple(tuple("NULL" if v is None else str(v)[:SAMPLE_CHARACTERS] for _, v in row) for row in shown)
    identities = frozenset([""])
    if rule.settles and header and rows <= IDENTIFIED_ROWS:
        listing = f"select {_IDENTITY} from {source} (first) limit {IDENTIFIED_ROWS}"
        identities = frozenset(each for (each,) in conn.execute(listing, binary=True))
    return Count(rule, rows, seconds, Table(cells, header) if header else None, identities=identities)


def open_children(view: View, rule: OpenChild, parent: Stored, child: Stored) -> str:
    """As in a walk, `when` sees the child's columns first, and the parent's as `parent` or by its table's name."""
    spec, entry = parent.spec, parent.spec.children[rule.index]
    via = child.table.names(entry.via, spec.place("children", rule.index, "via"))
    if len(via) != len(parent.key):
        problem = f"The key of {spec.name} is ({', '.join(parent.key)}). Give 'via' one column for each."
        raise spec.error(problem, "children", rule.index, "via")
    own, parents = quote(child.table.name), f"{view.source(parent.table)} {quote(parent.table.name)}"
    pairs = []
    for column, key in zip(via, parent.key, strict=True):
        kinds = {child.table.columns[column].base_oid, parent.table.columns[key].base_oid}
        cast = "" if len(kinds) == 1 or kinds <= set(INTEGER_TYPES) else "::text"
        pairs.append(f"{own}.{quote(column)}{cast} = statefence_parent.{quote(key)}{cast}")
    belongs = " and ".join(pairs)
    must_close = f"({child.in_states(child.spec.terminal)}) is not true"
    must_close += f" and {sql.expression(entry.when).text}" if entry.when else ""
    keys = ", ".join(f"{own}.{quote(name)}" for name in dict.fromkeys([*child.key, *via]))
    aliases = "".join(
        f", lateral (select statefence_parent.*) {quote(name)}" for name in dict.fromkeys([parent.table.name, "parent"])
    )

    def children(of: str, condition: str) -> str:
        rows = f"select {keys} from {view.source(child.table)} {own} where {condition} and {must_close}"
        return f"select statefence_child.* from ({of}) statefence_parent{aliases}, lateral ({rows}) statefence_child"

    query = children(f"select * from {parents} where {parent.in_states(spec.terminal)}", belongs)
    if spec.gone in spec.terminal:
        nobody = f"select {quote(parent.table.name)}.* from (select) statefence_one left join {parents} on false"
        named = " and ".join(f"{own}.{quote(column)} is not null" for column in via)
        deleted = f"not exists (select from {view.source(parent.table)} statefence_parent where {belongs})"
        query += f" union all {children(nobody, f'{named} and {deleted}')}"
    return query
