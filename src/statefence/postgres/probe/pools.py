"""The values that each column of one table can hold, as far as its type and its own CHECKs go."""

from collections.abc import Mapping, Sequence

from statefence.postgres.candidates import values_in
from statefence.postgres.catalog import Check, Column, Table, literal, quote
from statefence.postgres.definitions import domain_checks, literals, with_functions
from statefence.postgres.probe.fillers import DISTINCT, Fillers
from statefence.postgres.probe.parts import read_parts
from statefence.postgres.probe.sandbox import Refusal, Sandbox

MAX_POOL = 400


class ColumnPools:
    def __init__(
        self,
        sandbox: Sandbox,
        fillers: Fillers,
        table: Table,
        conditions: Sequence[Check],
        offered: Mapping[str, Sequence[str]],
    ) -> None:
        """`conditions` are what rows may be asked to satisfy beside the CHECKs. `offered` values come first."""
        self._sandbox = sandbox
        self._fillers = fillers
        self._table = table
        self._conditions = conditions
        self._offered = offered
        self._pools: dict[tuple[str, int], list[str]] = {}

    def values(self, name: str, wanted: int = MAX_POOL) -> list[str]:
        """Up to `wanted` values, none of them NULL."""
        if (name, wanted) not in self._pools:
            column = self._table.columns[name]
            candidates = [*self._offered.get(name, ()), *self._candidates(self._table, column, self._conditions)]
            self._pools[name, wanted] = [v for v in self.fitting(name, candidates, wanted) if v is not None]
        return self._pools[name, wanted]

    def listed(self, name: str) -> bool:
        """Whether the column takes only a few values, as an enum does."""
        return len(self.values(name, DISTINCT)) < DISTINCT

    def nullable(self, name: str) -> bool:
        column = self._table.columns[name]
        return not column.not_null and (column.type_oid == column.base_oid or bool(self.fitting(name, [None], 1)))

    def fitting(self, name: str, candidates: Sequence[str | None], wanted: int = MAX_POOL) -> list[str | None]:
        """Those `candidates` that the column takes, as it would store them."""
        return self._fitting(self._table, name, candidates, (), wanted)

    def _fitting(
        self, table: Table, name: str, candidates: Sequence[str | None], conditions: Sequence[Check], wanted: int
    ) -> list[str | None]:
        own = [check for check in (*table.checks, *conditions) if check.columns == (name,)]
        tests = " and ".join(f"({check.expression}) is not false" for check in own) or "true"
        source = f"(select $1::{table.columns[name].type} as {quote(name)} offset 0) {quote(table.name)}"
        query = f"select {quote(name)}::text, {tests} from {source}"
        array = f"array[{', '.join(map(literal, dict.fromkeys(candidates)))}]::text[]"
        found = self._sandbox.attempt(f"select pg_temp.statefence_fitting({array}, {literal(query)}, {wanted})")
        return [] if isinstance(found, Refusal) else list(dict.fromkeys(value for (value,) in found))

    def _keys(self, parent: Table, column: Column, depth: int) -> list[str]:
        """Values that a parent has, and then values that a new parent could have."""
        conn = self._sandbox.conn
        self._sandbox.unhide(parent)
        parts = read_parts(conn, self._sandbox.catalog, parent) if parent.partitioned else []
        bounds = [part.bound for part in parts[:1] if part.bound]
        new = self._fitting(parent, column.name, self._candidates(parent, column, bounds, depth), bounds, 2 * DISTINCT)
        return values_in(conn, parent, column.name, 50) + [value for value in new if value is not None]

    def _candidates(self, table: Table, column: Column, conditions: Sequence[Check], depth: int = 0) -> list[str]:
        conn, found = self._sandbox.conn, []
        for key in table.foreign_keys:
            if column.name in key.columns and depth < DISTINCT:
                parent = self._sandbox.catalog.tables[key.target]
                target = parent.columns[key.target_columns[key.columns.index(column.name)]]
                if parent is not table:
                    found += self._keys(parent, target, depth + 1)
                elif target is not column:
                    # The first values are left to the row's own key.
                    found += self._candidates(parent, target, (), DISTINCT)[DISTINCT // 2 :]
                if found:
                    break
        texts = [
            check.expression
            for check in (*conditions, *table.checks)
            if column.name in (check.columns or table.columns)
        ]
        text = with_functions(conn, "\n".join(texts + [check.definition for check in domain_checks(conn, column)]))
        spread = MAX_POOL if "satisfies_hash_partition" in text else DISTINCT
        hints = [] if spread > DISTINCT else literals(text)
        own = self._fillers.values(column.base_oid, hints, key=column.name in table.primary_key, spread=spread)
        return found + own
