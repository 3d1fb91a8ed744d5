"""What a live schema lacks of a release's, and which of that a pending migration will add."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from statefence.live.inventory import Inventory, Item, Key
from statefence.live.release import Release, Stage
from statefence.suite.findings import Finding

_OUT_OF_FORCE = {
    "trigger": ("live/disabled", "is disabled", "Run ALTER TABLE ... ENABLE TRIGGER."),
    "unique index": ("live/not-valid", "is invalid", "Remove the duplicates, then REINDEX it."),
    "foreign key": ("live/not-valid", "is NOT VALID or disabled", "Repair the old rows, then VALIDATE it."),
}
_NOT_VALID = ("live/not-valid", "is NOT VALID", "Repair the old rows, then run ALTER TABLE ... VALIDATE CONSTRAINT.")


class Comparison:
    """The live database does not say which files it has had, so that is read from what they leave behind."""

    def __init__(self, release: Release, previous: Release | None, live: Inventory) -> None:
        self.release, self.live, self._told = release, live, previous is not None
        stages = _after(previous, release) if previous else list(release.stages)
        applied = _last_applied(stages, release.inventory, live)
        self._applied, self.pending_stages = stages[applied], stages[applied + 1 :]
        self._sole = len(stages) == 1

    def added_by(self, key: Key) -> Stage | None:
        """The pending stage that adds `key`, or puts it in force."""
        wanted, adding = self.release.inventory[key], None
        for stage in reversed([self._applied, *self.pending_stages]):
            if not _serves(stage.inventory.get(key), wanted):
                return adding
            adding = stage
        return None

    def retired(self, kind: str, table: str | None = None) -> tuple[str, ...]:
        """The names of what is there now, and goes with the migration."""
        going = (key for key in self._applied.inventory if key in self.live and key not in self.release.inventory)
        return tuple(self.live[key].name for key in going if key.kind == kind and table in (None, key.table))

    def lacking(self) -> Iterator[tuple[Key, Item]]:
        """What a missing table or column would bring with it is left out. So are partitions, which come and go."""
        for key, item in self.release.inventory.items():
            housed = key.kind == "table" or any(Key(kind, key.table) in self.live for kind in ("table", "partition"))
            unborn = key.kind == "NOT NULL" and key._replace(kind="column") not in self.live
            if key.kind != "partition" and housed and not unborn and not _serves(self.live.get(key), item):
                yield key, item

    def pending(self) -> Iterator[tuple[str, str, str]]:
        """For each: its table, what it is, and the file that adds it."""
        for key, item in self.lacking():
            if stage := self.added_by(key):
                yield key.table, f"{key.kind} {item.name}" + (" (in force)" if key in self.live else ""), stage.name

    def drift(self, lifecycles: Mapping[str, str]) -> Iterator[Finding]:
        """`lifecycles` gives a table's lifecycle, where it has one."""
        names = {(key.kind, key.table, item.name) for key, item in self.live.items()}
        for key, item in self.lacking():
            if self.added_by(key):
                continue
            subject = f"The {key.kind} {item.name}" + (f" on {key.table}" if key.kind != "table" else "")
            if key in self.live:
                rule, fault, mend = _OUT_OF_FORCE.get(key.kind, _NOT_VALID)
            else:
                differs = (key.kind, key.table, item.name) in names
                rule, fault = "live/drift", "differs from the release's" if differs else "is missing"
                mend = "No pending migration adds it. Restore it, or ship a migration that does."
                if self._sole and not self._told:
                    mend = "Restore it. If this release adds it, name the previous release with --against."
            shown = f" The release has: {item.definition}" if key.kind in ("CHECK", "foreign key") else ""
            yield Finding(
                rule=rule,
                lifecycle=lifecycles.get(key.table, key.table),
                message=f"{subject} {fault}.{shown}",
                mend=mend,
                column=item.name if key.kind in ("column", "NOT NULL") else None,
                field=item.name,
            )


def _serves(found: Item | None, wanted: Item) -> bool:
    return found is not None and (found.in_force or not wanted.in_force)


def _after(previous: Release, release: Release) -> list[Stage]:
    """The previous release, which has been applied, and the stages from the first that brings anything new."""
    before, wanted = previous.inventory, release.inventory
    kept = {key: item for key, item in before.items() if key in wanted and _serves(item, wanted[key])}
    known = {stage.name: stage for stage in previous.stages}
    old = 0
    while old < len(release.stages) - 1 and known.get(release.stages[old].name) == release.stages[old]:
        old += 1
    later = (replace(stage, inventory={**stage.inventory, **kept}) for stage in release.stages[old:])
    return [previous.stages[-1], *later]


def _last_applied(stages: list[Stage], wanted: Inventory, live: Inventory) -> int:
    """The first stage is taken as applied. A later one shows by what it was the first to add, or by what it drops."""
    applied, seen = 0, set(stages[0].inventory)
    for index, (before, stage) in enumerate(pairwise(stages), 1):
        added = (key for key in stage.inventory if key not in seen and key in wanted)
        dropped = [key for key in before.inventory if key not in stage.inventory and key not in wanted]
        gone = all(key not in live for key in dropped) and bool(dropped)
        if any(key in live for key in added) or (gone and applied == index - 1):
            applied = index
        seen |= set(stage.inventory)
    return applied
