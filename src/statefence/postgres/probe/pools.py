"""The values that each column of one table can hold, as far as its type and its own CHECKs go."""

from collections.abc import Mapping, Sequence

from statefence.postgres.candidates import values_in
from statefence.postgres.catalog import Check, Column, Table, literal, quote
from statefence.postgres.definitions import domain_checks, literals, with_functions
from statefence.postgres.probe.fillers import DISTINCT, Fillers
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

    def nullable(self, name: str) -> bool:
        column = self._table.columns[name]
        return not column.not_null and (column.type_oid == column.base_oid or bool(self.fitting(name, [None], 1)))

    def fitting(self, name: str, candidates: Sequence[str | None], wanted: int = MAX_POOL) -> list[str | None]:
        """Those `candidates` that the column takes, as it would store them."""
        tests = [f"({check.expression}) is not false" for check in self._table.checks if check.columns == (name,)]
        source = f"(select $1::{self._table.columns[name].type} as {quote(name)} offset 0) {quote(self._table.name)}"
        query = f"select {quote(name)}::text, {' and '.join(tests) or 'true'} from {source}"
        array = f"array[{', '.join(map(literal, dict.fromkeys(candidates)))}]::text[]"
        found = self._sandbox.attempt(f"select pg_temp.statefence_fitting({array}, {literal(query)}, {wanted})")
        return [] if isinstance(found, Refusal) else list(dict.fromkeys(value for (value,) in found))

    def _candidates(self, table: Table, column: Column, conditions: Sequence[Check], depth: int = 0) -> list[str]:
        conn, found = self._sandbox.conn, []
        for key in table.foreign_keys:
            if column.name in key.columns and depth < DISTINCT:
                parent = self._sandbox.catalog.tables[key.target]
                target = parent.columns[key.target_columns[key.columns.index(column.name)]]
                self._sandbox.unhide(parent)
                if parent is not table:
                    found += values_in(conn, parent, target.name, 50) + self._candidates(parent, target, (), depth + 1)
                elif target is not column:
                    # The first values are left to the row's own key.
                    found += self._candidates(parent, target, (), DISTINCT)[DISTINCT // 2 :]
        texts = [check.expression for check in (*conditions, *table.checks) if column.name in check.columns]
        text = with_functions(conn, "\n".join(texts + [check.definition for check in domain_checks(conn, column)]))
        spread = MAX_POOL if "satisfies_hash_partition" in text else DISTINCT
        hints = [] if spread > DISTINCT else literals(text)
        own = self._fillers.values(column.base_oid, hints, key=column.name in table.primary_key, spread=spread)
        return found + own
