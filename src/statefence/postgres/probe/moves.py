"""Asks which updates one part of a table allows: from state to state, and within one."""

from collections.abc import Iterable, Iterator
from functools import partial

from statefence.postgres.catalog import literal, quote
from statefence.postgres.probe.rows import Unbuilt
from statefence.postgres.probe.shapes import Shapes
from statefence.postgres.probe.solver import Row
from statefence.postgres.probe.trials import Answer, Firing, Trial, Write


def accepts_move(shapes: Shapes, firing: Firing, old: str, new: str) -> Answer:
    """Whether an UPDATE takes a row from `old` to `new`, given all that the constraints demand of `new`."""
    row = shapes.moved(old, new)
    if isinstance(row, Unbuilt):
        return Answer.of(row, refused=row.refused)

    def ways() -> Iterator[tuple[str, str]]:
        yield from (own := [edge for edge in entries(shapes, new) if edge != (old, new)])
        # Where nothing else leads to `new`, or the triggers know only states, any legal move shows that they give way.
        if not own or not shapes.watched:
            others = (edge for state in shapes.subject.states for edge in entries(shapes, state) if edge != (old, new))
            yield next(others, (new, new) if new in shapes.rows else (old, old))
            yield from others

    def controls(number: int) -> Iterator[Write]:
        return (write for edge in ways() for write in moves(shapes, *edge, [number]))

    trials = [Trial(write, partial(controls, number)) for number, write in enumerate(moves(shapes, old, new))]
    if (usual := shapes.rows.get(new)) and (kept := {n: v for n, v in usual.items() if n in shapes.watched}):
        trials.append(Trial(shapes.update(old, {**row, **kept}, shapes.among([new])), partial(controls, 0)))
    return shapes.trials.judge(trials, firing, [*shapes.named[:1], "old"] if shapes.column else ["old"])


def accepts_edit(shapes: Shapes, firing: Firing, state: str) -> Answer:
    """Whether an UPDATE that keeps `state` can change any other column. It names the state too, as an ORM's does."""
    endings = [write for edge in entries(shapes, state) for write in moves(shapes, *edge)]

    def edit(old: str, change: Row, variant: int = 0) -> Write:
        columns = shapes.part.leaf.columns
        stored = (
            f"{quote(name)}::text = {literal(value)}::{columns[name].type}::text" for name, value in change.items()
        )
        goal = " and ".join([shapes.among([old]), *stored])
        return shapes.update(old, {**shapes.rows[old], **change}, goal, variant=variant)

    def controls(change: Row) -> list[Write]:
        # A trigger that also keeps rows out of the state minds the probe row, and not that it has ended.
        return endings or [edit(other, change) for other in shapes.rows if other not in shapes.subject.terminal]

    changes: list[Row] = []
    for change in shapes.changes(state):
        changes.append(change)
        if shapes.trials.run(edit(state, change), firing) is None:
            return Answer("accepted")
    trials = [
        Trial(edit(state, change, variant), partial(controls, change))
        for variant in shapes.variants
        for change in changes or [{}]
    ]
    return shapes.trials.judge(trials, firing, ["old"])


def entries(shapes: Shapes, state: str) -> list[tuple[str, str]]:
    """The moves into `state` that no guard should mind."""
    subject = shapes.subject
    edges = ((old, state) for old in shapes.rows if old != state and old not in subject.terminal)
    return [edge for edge in edges if edge in subject.edges or not subject.edges]


def moves(shapes: Shapes, old: str, new: str, variants: Iterable[int] | None = None) -> list[Write]:
    row = shapes.moved(old, new)
    if isinstance(row, Unbuilt):
        return []
    numbers = shapes.variants if variants is None else variants
    return [shapes.update(old, row, shapes.among([new]), variant=number) for number in numbers]
