"""What a reader may see of the destination, given what the run has done so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Item = tuple[str, str, str]
"""Its source, key and value."""
Content = Mapping[str, Mapping[str, str]]
"""Per source that has items, their values by key."""


class Broken(AssertionError):
    """The writer broke its contract."""


def content_of(items: Iterable[Item]) -> Content:
    content: dict[str, dict[str, str]] = defaultdict(dict)
    for source, key, value in items:
        if key in content[source]:
            raise Broken(f"A rerun replaces and does not append, but {key} stands twice in the destination.")
        content[source][key] = value
    return dict(content)


@dataclass
class Entry:
    """One dataset in one run."""

    old: Mapping[str, str]
    fate: str = "unselected"
    new: dict[str, str] = field(default_factory=dict)
    """What the current pass has written."""
    written: set[tuple[str, str]] = field(default_factory=set)
    """What any pass has written."""
    replacements: list[frozenset[str]] = field(default_factory=list)
    """Sets of keys that may by now stand in for the old ones."""

    def may_replace(self) -> None:
        self.replacements.append(frozenset(self.new))

    def is_whole(self, seen: Mapping[str, str]) -> bool:
        return any(keys <= seen.keys() for keys in (frozenset(self.old), *self.replacements))


class Ledger:
    def __init__(self, before: Content, sources: Iterable[str], *, atomic: bool, drops_unselected: bool) -> None:
        self.before = before
        self.entries = {source: Entry(before.get(source, {})) for source in sources}
        self.atomic = atomic
        self.drops_unselected = drops_unselected

    def selected(self) -> frozenset[str]:
        return frozenset(source for source, entry in self.entries.items() if entry.fate != "unselected")

    def check_uncommitted(self, seen: Content) -> None:
        """While the run is open, and after its abort."""
        if self.atomic and seen != self.before:
            raise differs('With abort_keeps = "everything", only a commit changes the destination', self.before, seen)
        for source, entry in self.entries.items():
            _check_unfinished(source, entry, seen.get(source, {}))

    def check_committing(self, seen: Content, after: Content) -> None:
        if self.atomic and seen not in (self.before, after):
            raise differs("A reader saw half a swap, which is neither the old nor the new content", after, seen)
        for source, entry in self.entries.items():
            if not (entry.fate == "unselected" and self.drops_unselected):
                _check_unfinished(source, entry, seen.get(source, {}))

    def check_committed(self, seen: Content) -> None:
        for source, entry in self.entries.items():
            rows = seen.get(source, {})
            if entry.fate == "success" and rows != entry.new:
                raise differs(f"Dataset {source} succeeded, so it must hold just what was written", entry.new, rows)
            if entry.fate == "unselected" and rows != (kept := {} if self.drops_unselected else entry.old):
                rule = f"Dataset {source} was not selected, and drops_unselected is {self.drops_unselected}"
                raise differs(rule, kept, rows)
            if entry.fate != "unselected":
                _check_unfinished(source, entry, rows)
            if entry.fate == "failed" and self.atomic and not entry.replacements and rows != entry.old:
                raise differs(f"Dataset {source} failed, but its partial output went live", entry.old, rows)


def _check_unfinished(source: str, entry: Entry, seen: Mapping[str, str]) -> None:
    if not entry.written and not entry.replacements and seen != entry.old:
        what = "was skipped" if entry.fate == "skipped" else "has not been written in this run"
        raise differs(f"Dataset {source} {what}, so it must stay as it was", entry.old, seen)
    if not entry.is_whole(seen):
        what = "failed, and was swept" if entry.fate == "failed" else "lost items before it had a whole replacement"
        raise differs(f"Dataset {source} {what}", entry.old, seen)
    if not set(seen.items()) <= {*entry.old.items(), *entry.written}:
        raise differs(f"Dataset {source} holds an item that this run did not write", {**entry.old, **entry.new}, seen)


def differs(rule: str, expected: object, seen: object) -> Broken:
    return Broken(f"{rule}. Expected {expected}, but saw {seen}.")
