"""Which lifecycles a walk needs on stage in order to get anywhere with the ones that it is about."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from statefence.steps.action import Action
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.system import System


class Cast:
    def __init__(self, system: System, focus: Collection[str]) -> None:
        self._system, self.focus = system, frozenset(focus)
        self.enablers = cache(self._find_enablers)
        self._by_table_name: dict[str, set[str]] = {}
        for lifecycle in system.lifecycles.values():
            self._by_table_name.setdefault(lifecycle.table.name.lower(), set()).add(lifecycle.name)
        self.names = self.with_needs({*focus, *(name for each in focus for name in self._neighbours(each))})
        self.actions = self.actions_of(self.names)
        self.outsiders = [name for name in system.suite.specs if name not in self.names and system.actions_of(name)]

    def actions_of(self, names: Collection[str]) -> list[Action]:
        return [action for name in sorted(names) for action in self._system.actions_of(name)]

    def closers(self, lifecycle: Lifecycle) -> tuple[Action, ...]:
        """The events that end the rows above those of `lifecycle`, or deliver that end."""
        return tuple(
            action
            for action in self.actions
            if lifecycle in action.closes
            or ((above := action.lifecycle) and action.targets & above.terminal and lifecycle in above.descendants)
        )

    def _find_enablers(self, action: Action) -> list[Action]:
        """The events that end rows which belong to those of `action`, and which its `when` may be waiting for."""
        return [
            other
            for other in (self.actions if action.reads else ())
            if (theirs := other.lifecycle) and theirs.table.oid in action.reads and other.targets & theirs.terminal
            if any(owner is action.lifecycle for owner, _ in theirs.references)
        ]

    def with_needs(self, names: Iterable[str]) -> frozenset[str]:
        found: set[str] = set()
        todo = list(names)
        while todo:
            if (name := todo.pop()) not in found:
                found.add(name)
                todo += self._needs(name)
        return frozenset(found)

    def _needs(self, name: str) -> set[str]:
        """Lifecycles without whose rows its events would have nothing to work on."""
        system, needs = self._system, set()
        actions = system.actions_of(name)
        for action in actions:
            needs |= {lifecycle.name for lifecycle in action.row_args.values()}
            needs |= {action.holds[0].name} if action.holds else set()
            needs |= self._mentioned(action.event.when or "")
        if lifecycle := system.lifecycles.get(name):
            needs |= {link.parent.name for link in lifecycle.parents}
            targets = (key.target for key in lifecycle.table.foreign_keys)
            needs |= {other.name for target in targets for other in system.on_table.get(target, ())}
            if not any(action.kind == "creates" for action in actions):
                needs |= {other.name for other in system.on_table[lifecycle.table.oid]} | self._movers(name)
        return needs

    def _neighbours(self, name: str) -> set[str]:
        """Lifecycles that it hands over to, or that can get in its way."""
        system = self._system
        near = {spec.name for spec in system.suite.specs.values() if spec.table is None} | self._movers(name)
        for action in system.actions_of(name):
            near |= {lifecycle.name for lifecycle in action.reaches} | self._mentioned(" ".join(action.event.sql))
        if lifecycle := system.lifecycles.get(name):
            near |= {other.name for other in (*lifecycle.descendants, *system.on_table[lifecycle.table.oid])}
        for invariant in system.suite.invariants:
            mentioned = self._mentioned(invariant.query)
            near |= mentioned if name in mentioned or name == invariant.lifecycle else set()
        return near

    def _movers(self, name: str) -> set[str]:
        actions = self._system.actions.values()
        return {action.spec.name for action in actions if any(moved.name == name for moved in action.reaches)}

    def _mentioned(self, sql: str) -> set[str]:
        return {name for word in re.findall(r"\w+", sql.lower()) for name in self._by_table_name.get(word, ())}
