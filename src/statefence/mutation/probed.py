"""The tables that the `schema` phase can write while it probes one of them."""

from statefence.postgres.catalog import Catalog, Connection, Table
from statefence.postgres.definitions import mentions, read_triggers, with_functions

_REWRITES = "select ev_class::regclass::text from pg_rewrite join pg_class c on c.oid = ev_class where c.oid >= 16384"


def probed_tables(conn: Connection, catalog: Catalog, table: Table) -> set[int]:
    """Each by the oid at the top of its tree. Where code may write a table without naming it, that is all of them."""
    tops = {oid: each.root or oid for oid, each in catalog.tables.items()}
    # A view or a rule leads on to tables that no trigger names.
    indirect = [name.rpartition(".")[2].strip('"') for (name,) in conn.execute(_REWRITES)]
    found, todo = set[int](), [tops[table.oid]]
    while todo:
        if (top := todo.pop()) in found:
            continue
        found.add(top)
        tree = [each for oid, each in catalog.tables.items() if tops[oid] == top]
        triggers = read_triggers(conn, tree)
        expressions = [check.expression for each in tree for check in each.checks]
        expressions += [column.default or "" for each in tree for column in each.columns.values()]
        source = "\n".join([with_functions(conn, "\n".join(expressions)), *(each.source for each in triggers)])
        dynamic = mentions(source.replace("EXECUTE FUNCTION", ""), "execute") or any(t.compiled for t in triggers)
        if dynamic or any(name == tree[0].name or mentions(source, name) for name in indirect):
            return set(tops.values())
        todo += [tops[key.target] for each in tree for key in each.foreign_keys]
        todo += [tops[oid] for oid, each in catalog.tables.items() if mentions(source, each.name)]
        # A change of a referenced column may cascade, and code may delete.
        deletes = mentions(source, "delete")
        todo += [
            tops[oid]
            for oid, each in catalog.tables.items()
            for key in each.foreign_keys
            if tops[key.target] == top and (deletes or key.target_columns != catalog.tables[key.target].primary_key)
        ]
    return found
