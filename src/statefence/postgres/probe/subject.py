"""What is to be probed: a place where a state is kept, and as much as is known of its lifecycle."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from statefence.postgres.catalog import Table
from statefence.postgres.probe.solver import Row


@dataclass(frozen=True, kw_only=True)
class Subject:
    """States are stored values, as text."""

    table: Table
    states: tuple[str, ...]
    column: str | None = None
    expression: str | None = None
    """SQL for the state, where no column holds it."""
    key: tuple[str, ...] = ()
    """Identifies a row of a table that has no primary key."""
    terminal: tuple[str, ...] = ()
    edges: frozenset[tuple[str, str]] = frozenset()
    """The moves that are known to be legal. They serve as controls; without any, every move may."""
    set: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    null: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    by_state: Mapping[str, Row] = field(default_factory=dict)
    """The user's values for a row in each state."""
    by_table: Mapping[int, Row] = field(default_factory=dict)
    """The user's values for any row of a table, by its oid."""
