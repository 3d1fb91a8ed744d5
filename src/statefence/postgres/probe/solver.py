"""Changes a row as little as it can until its CHECKs hold. PostgreSQL evaluates them, over pools of values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod

from statefence.postgres.catalog import Check, Table, literal, quote
from statefence.postgres.definitions import columns_in, mentions
from statefence.postgres.probe.sandbox import Refusal, Sandbox

MAX_COMBINATIONS = 20_000
MAX_ONE_BY_ONE = 300

Row = Mapping[str, str | None]
"""The text of each column that can be written."""
Pools = dict[str, list[str | None]]


@dataclass(frozen=True)
class Stuck:
    """A CHECK that no combination of values satisfies, together with those that share its columns."""

    check: Check
    columns: tuple[str, ...]
    """The columns that were varied."""
    allies: tuple[Check, ...] = ()
    """The CHECKs that tie those columns together."""
    thorough: bool = True
    """Whether each of them was tried both NULL and filled, in every combination."""


def inputs(table: Table, columns: Collection[str]) -> tuple[str, ...]:
    """`columns`, with each generated one replaced by those that it is computed from."""
    found: list[str] = []
    for column in (table.columns[name] for name in columns):
        found += columns_in(column.default or "", table) if column.generated else [column.name]
    return tuple(name for name in dict.fromkeys(found) if not table.columns[name].generated)


class Solver:
    def __init__(self, sandbox: Sandbox, table: Table) -> None:
        self._sandbox = sandbox
        self._table = table
        self._inputs: dict[Check, tuple[str, ...]] = {}

    def solve(
        self, row: Row, checks: Sequence[Check], fixed: Collection[str], pool: Callable[[str], list[str | None]]
    ) -> tuple[Row, Stuck | None]:
        broken = self.broken(row, checks)
        while broken:
            check = min(broken, key=lambda check: len(set(self.reads(check)) - set(fixed)))
            found = self._mend(row, check, checks, fixed, pool)
            if isinstance(found, Stuck):
                return row, found
            row = {**row, **found}
            broken = [other for other in broken if not found.keys() & set(self.reads(other))]
        return row, None

    def broken(self, row: Row, checks: Sequence[Check]) -> list[Check]:
        if not checks:
            return []
        tests = ", ".join(f"({check.expression}) is false" for check in checks)
        found = self._sandbox.attempt(f"select {tests} from {self._source(row, {}, checks)}")
        if not isinstance(found, Refusal):
            return [check for check, failed in zip(checks, found[0], strict=True) if failed]
        return list(checks) if len(checks) == 1 else [check for check in checks if self.broken(row, [check])]

    def excludes(self, check: Check, values: Row) -> bool:
        """Whether the planner folds `check` to false once it knows `values`, whatever the other columns hold."""
        columns = ", ".join(
            f"{self._value(name, values[name])} as {quote(name)}" if name in values else quote(name)
            for name in self._table.columns
        )
        source = f"(select {columns} from {self._table.sql}) {quote(self._table.name)}"
        plan = self._sandbox.attempt(f"explain select from {source} where ({check.expression}) is not false")
        return not isinstance(plan, Refusal) and any("One-Time Filter: false" in line for (line,) in plan)

    def asks_only_presence(self, name: str, checks: Sequence[Check]) -> bool:
        """Whether `checks` ask nothing of a column but whether it is NULL, so that two values try it in full."""
        tested = rf'(?<!\w)"?{re.escape(name)}"? IS (NOT )?NULL'
        return all(
            name in check.columns and not mentions(re.sub(tested, "", check.expression), name)
            for check in checks
            if name in self.reads(check)
        )

    def reads(self, check: Check) -> tuple[str, ...]:
        if check not in self._inputs:
            # A CHECK on the whole row lists no column.
            whole = not check.columns and mentions(check.expression, self._table.name)
            self._inputs[check] = inputs(self._table, self._table.columns if whole else check.columns)
        return self._inputs[check]

    def _mend(
        self,
        row: Row,
        check: Check,
        checks: Sequence[Check],
        fixed: Collection[str],
        pool: Callable[[str], list[str | None]],
    ) -> Row | Stuck:
        """Varies the columns of `check`; then, ring by ring, those of the CHECKs that stand in the way."""
        free: tuple[str, ...] = ()
        ring, within = [check], [check]
        while (wider := tuple(dict.fromkeys(c for k in ring for c in self.reads(k) if c not in fixed))) != free:
            free = wider
            ring += [other for other in checks if other not in ring and set(self.reads(other)) & set(free)]
            pools = _trimmed({name: self._choices(name, row[name], pool(name), ring) for name in free})
            if _size(pools) > MAX_COMBINATIONS:
                pools = self._pruned(pools, check, {name: row[name] for name in fixed})
            if _size(pools) > MAX_COMBINATIONS:
                return Stuck(check, free, thorough=False)
            if found := self._search(row, pools, ring):
                return found
            within = [other for other in ring if set(self.reads(other)) <= {*free, *fixed}]
            if len(within) < len(ring) and not self._search(row, pools, within):
                break
        return Stuck(check, free, tuple(other for other in within if len(other.columns) > 1))

    def _pruned(self, pools: Pools, check: Check, known: Row) -> Pools:
        """Without the values that `check` rules out, whatever the other columns hold."""
        return {
            name: [value for value in pool if not self.excludes(check, {**known, name: value})]
            for name, pool in pools.items()
        }

    def _choices(self, name: str, now: str | None, pool: list[str | None], checks: Sequence[Check]) -> list[str | None]:
        choices = list(dict.fromkeys([now, *pool] if now is not None or None in pool else pool))
        readers = [check for check in checks if self.reads(check) != (name,)]
        if any(name in self.reads(check) for check in readers) and self.asks_only_presence(name, readers):
            # Only its presence matters, and every value of the pool satisfies its own CHECKs.
            return choices[: 3 if now not in pool else 1 + (None in pool)]
        return choices

    def _search(self, row: Row, pools: Pools, checks: Sequence[Check], limit: int = MAX_ONE_BY_ONE) -> Row | None:
        if not all(pools.values()):
            return None
        ranks = [f'"rank {number}"' for number in range(len(pools))]
        changes = " + ".join(f"({rank} > 0)::int" for rank in ranks)
        found = self._sandbox.attempt(
            f"select {', '.join(ranks)} from {self._source(row, pools, checks)} "
            f"where {' and '.join(f'({check.expression}) is not false' for check in checks)} "
            f"order by {changes}, {' + '.join(ranks)}, {', '.join(ranks)} limit 1"
        )
        if not isinstance(found, Refusal):
            return {name: pools[name][rank] for name, rank in zip(pools, found[0], strict=True)} if found else None
        # One combination that raises an error, as a division by zero does, spoils the query for all.
        for values in islice(product(*pools.values()), limit):
            if single := self._search(row, {name: [v] for name, v in zip(pools, values, strict=True)}, checks, 0):
                return single
        return None

    def _source(self, row: Row, pools: Pools, checks: Sequence[Check]) -> str:
        """A FROM item, under the table's name, with one row for each combination of the `pools`."""
        read = {name for check in checks for name in self.reads(check)}
        constants = [f"{self._value(name, row[name])} as {quote(name)}" for name in row if name in read - set(pools)]
        items = [f"(select {', '.join(constants)}) constants"]
        for number, (name, pool) in enumerate(pools.items()):
            values = ", ".join(f"({rank}, {self._value(name, value)})" for rank, value in enumerate(pool))
            items.append(f'(values {values}) pool{number} ("rank {number}", {quote(name)})')
        generated = "".join(
            f", ({column.default})::{column.type} as {quote(column.name)}"
            for column in self._table.columns.values()
            if column.generated and read.issuperset(inputs(self._table, [column.name]))
        )
        return f"(select *{generated} from {', '.join(items)}) {quote(self._table.name)}"

    def _value(self, name: str, value: str | None) -> str:
        return f"{literal(value)}::{self._table.columns[name].type}"


def _size(pools: Pools) -> int:
    return prod(map(len, pools.values()))


def _trimmed(pools: Pools) -> Pools:
    while _size(pools) > MAX_COMBINATIONS and len(longest := max(pools.values(), key=len)) > 2:
        longest.pop()
    return pools
