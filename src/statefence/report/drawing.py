"""A lifecycle as boxes and arrows, marked with what a run reached."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from rich.cells import cell_len, chop_cells

from statefence.engine.reach import Edge, reach
from statefence.report.layout import Link, Slot, lay_out
from statefence.report.text import printable
from statefence.suite.coverage import Coverage
from statefence.suite.spec import Spec

MOST_ARROWS = 200
COLUMNS = 24
# Of the page's monospaced type, in pixels.
LETTER, LINE = 7.4, 15
LOOP = 26

Kind = Literal["declared", "covered", "missed", "illegal"]
MARKS: dict[Kind, str] = {"declared": "", "covered": "✓ ", "missed": "○ ", "illegal": "✗ "}


@dataclass(frozen=True)
class Box:
    lines: list[str]
    slot: Slot
    terminal: bool
    missed: bool


@dataclass(frozen=True)
class Arrow:
    kind: Kind
    path: str
    lines: list[str]
    x: float
    y: float
    """The middle of the label's left side."""


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    start: Slot | None
    boxes: list[Box]
    arrows: list[Arrow]


def edges(spec: Spec, coverage: Coverage) -> list[tuple[Kind, Edge]]:
    """Nothing counts as missed in a lifecycle that the run did not explore."""
    found = reach(spec, coverage)
    if not _explored(spec, coverage):
        return [("declared", edge) for edge in (*found.covered, *found.missed)]
    kinds: dict[Kind, list[Edge]] = {"covered": found.covered, "missed": found.missed, "illegal": found.illegal}
    return [(kind, edge) for kind, each in kinds.items() for edge in each]


def draw(spec: Spec, coverage: Coverage) -> Drawing | None:
    """Events that take the same edge with the same result share an arrow. None where there are too many to read."""
    events: dict[tuple[str, str, Kind], list[str]] = {}
    for kind, (event, old, new) in edges(spec, coverage):
        events.setdefault((old, new, kind), []).append(event or "another row's event")
    if len(events) > MOST_ARROWS or not spec.states:
        return None
    labels = {key: _lines(MARKS[key[2]] + name for name in names) for key, names in events.items()}
    missed = reach(spec, coverage).missed_states if _explored(spec, coverage) else []
    states = dict.fromkeys([*spec.states, *(old for old, _, _ in labels)])
    loops = {
        state: {kind: lines for (old, new, kind), lines in labels.items() if old == new == state} for state in states
    }
    boxes = {state: _box(state, loops[state], state in spec.terminal, state in missed) for state in states}

    start = Slot(10, 10)
    links: list[tuple[Link, Kind, list[str]]] = []
    for state in spec.initial:
        lines = _lines(name for name, event in spec.events.items() if state in event.creates)
        links.append((Link(start, boxes[state].slot, _label(lines)), "declared", lines))
    for (old, new, kind), lines in labels.items():
        if old != new:
            links.append((Link(boxes[old].slot, boxes[new].slot, _label(lines)), kind, lines))
    layout = lay_out(
        [*[start] * bool(spec.initial), *(box.slot for box in boxes.values())], [each[0] for each in links]
    )

    arrows = [Arrow(kind, layout.paths[link], lines, link.label.x + 6, link.label.y) for link, kind, lines in links]
    arrows += [arrow for state, box in boxes.items() for arrow in _loops(box.slot, loops[state])]
    return Drawing(layout.width, layout.height, start if spec.initial else None, list(boxes.values()), arrows)


def _explored(spec: Spec, coverage: Coverage) -> bool:
    return bool(spec.table) and any(entry[0] == spec.name for entry in (*coverage.stops, *coverage.states))


def _lines(names: Iterable[str]) -> list[str]:
    return [line for name in names for line in chop_cells(printable(name).replace("\n", "\\n"), COLUMNS)]


def _label(lines: list[str]) -> Slot:
    return Slot(height=LINE * len(lines), beside=LETTER * max(map(cell_len, lines), default=0))


def _box(state: str, loops: dict[Kind, list[str]], terminal: bool, missed: bool) -> Box:
    lines = _lines([state])
    text = _label(lines)
    height = max(text.height + 18, sum(map(_loop_height, loops.values())))
    beside = max((LOOP + _label(each).beside for each in loops.values()), default=0)
    return Box(lines, Slot(text.beside + 28, height, beside), terminal, missed)


def _loop_height(lines: list[str]) -> float:
    return LINE * len(lines) + 12


def _loops(slot: Slot, loops: dict[Kind, list[str]]) -> Iterator[Arrow]:
    x, top = slot.x + slot.width / 2, slot.y - sum(map(_loop_height, loops.values())) / 2
    for kind, lines in loops.items():
        y = top + _loop_height(lines) / 2
        yield Arrow(kind, f"M{x:.0f} {y - 7:.0f}h13a7 7 0 0 1 0 14h-13", lines, x + LOOP, y)
        top += _loop_height(lines)
