"""Changes beside the state that a strict trigger may demand of an update, or that a lax one may let past."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from statefence.postgres.candidates import neighbours
from statefence.postgres.definitions import literals
from statefence.postgres.oids import INTEGER_TYPES
from statefence.postgres.probe.rows import RowBuilder
from statefence.postgres.probe.solver import Row

MAX_COUNTERS = 8
MAX_COMPARED = 6

_COMPARED = r"""(?ix) (?<!\w) "?{}"? (?:\)::\w+)? \s*
    (?:[<>=!]+|(?:not\s)?in\b|is\s(?:not\s)?distinct\sfrom)\s*(\([^()]*\)|'[^']*'|\d+)"""


@dataclass(frozen=True)
class Variant:
    counters: tuple[str, ...] = ()
    """Columns that rise by one."""
    values: Row = field(default_factory=dict)
    earlier: bool = False
    """The row had the `values` before the update already."""

    def apply(self, old: Row, new: Row, empty: Collection[str]) -> tuple[Row, Row]:
        """The row before and after. The columns that are `empty` before it stay so."""
        values = self.values
        if self.earlier:
            had = {name: value for name, value in values.items() if name not in empty}
            values = {name: value for name, value in had.items() if old[name] == new[name]}
            old = {**old, **had}
        return old, {**new, **values, **{name: str(int(old[name] or 0) + 1) for name in self.counters}}


def side_changes(builder: RowBuilder, watched: Sequence[str], source: str) -> list[Variant]:
    """Variants over the columns that the triggers' `source` names. The first changes nothing."""
    table, pools = builder.part.leaf, builder.pools
    keys = {name for key in table.foreign_keys for name in key.columns}
    whole = [name for name in watched if table.columns[name].base_oid in INTEGER_TYPES and name not in keys]
    counters = [names for size in (1, 2) for names in combinations(whole[:MAX_COUNTERS], size)]
    variants = [Variant(names) for names in [*counters, *([tuple(whole)] if len(whole) > 2 else [])]]
    filled: dict[str, str | None] = {}
    for name in watched:
        compared = literals(" ".join(re.findall(_COMPARED.format(re.escape(name)), source)))
        near = [value for text in compared for value in neighbours(text) or [text]][:MAX_COMPARED]
        usual = pools.values(name, MAX_COMPARED if pools.listed(name) else 2)
        usual = usual if pools.listed(name) or name not in whole else []
        values = [
            value for value in dict.fromkeys([*usual, *pools.fitting(name, near)]) if value != builder.plain[name]
        ]
        variants += [Variant(values={name: value}) for value in values]
        variants += [Variant(values={name: None})] if pools.nullable(name) else []
        if re.search(rf'old\."?{re.escape(name)}\b', source, re.IGNORECASE):
            variants += [Variant(values={name: value}, earlier=True) for value in values]
        if usual and builder.plain[name] is None:
            filled[name] = usual[-1]
    if filled:
        variants += [Variant(names, filled) for names in dict.fromkeys([(), *counters[:MAX_COUNTERS], tuple(whole)])]
    orphans = [v for v in variants if keys & set(v.values) and builder.provide_parents({**builder.plain, **v.values})]
    return [Variant(), *(variant for variant in variants if variant not in orphans)]
