"""Asks which rows one part of a table stores: in which states, and with which columns NULL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from statefence.postgres.catalog import quote
from statefence.postgres.probe.moves import entries, moves
from statefence.postgres.probe.rows import Unbuilt, Want
from statefence.postgres.probe.shapes import Shapes
from statefence.postgres.probe.solver import Row
from statefence.postgres.probe.trials import Answer, Firing, Trial, Write


def accepts_state(shapes: Shapes, firing: Firing, state: str) -> Answer:
    """Whether a row can be in one of the subject's states."""
    row = shapes.built[state]
    if isinstance(row, Unbuilt):
        return Answer.of(row, refused=_about_state(shapes, row, state))
    trials = shapes.trials
    refusal = trials.run(shapes.insert(state), firing)
    if refusal is None or all(trials.run(shapes.insert(other), firing) for other in shapes.rows):
        return Answer("accepted")
    # A guard may be strict about how a state is entered. A trigger that knows only states, and answers
    # INSERT and UPDATE with one error, refuses the state itself.
    ways = [write for old in shapes.rows if old != state for write in moves(shapes, old, state, [0])]
    if ways and all(trials.run(write, firing) == refusal for write in ways):
        trigger = trials.culprit(shapes.insert(state), firing)
        every = (write for old in shapes.rows if old != state for write in moves(shapes, old, state))
        if trigger and not trigger.deferrable and all(trials.run(write, firing) for write in every):
            others = [name for name in shapes.part.leaf.columns if name not in shapes.named and trigger.mentions(name)]
            if not others or _treats_as_unknown(shapes, firing, state):
                return Answer("refused", refusal.message)
    return Answer("accepted")


def accepts_value(shapes: Shapes, firing: Firing, value: str | None) -> Answer:
    """Whether a row can hold NULL, or a value that is none of the subject's states."""
    goal = f"{shapes.state} is null" if value is None else _unknown(shapes)
    return _accepts(shapes, shapes.holding(value), goal, None, firing, shapes.named[:1])


def accepts_unknown(shapes: Shapes, firing: Firing) -> Answer:
    """Whether an expression can come to anything that is none of the subject's states."""
    return _accepts(shapes, shapes.satisfying(_unknown(shapes)), _unknown(shapes), None, firing, ())


def accepts_column(shapes: Shapes, firing: Firing, state: str, column: str, *, null: bool) -> Answer:
    """Whether a row in `state` can have `column` NULL, or else filled."""
    having, builder = shapes.having(column, null=null), shapes.builder
    goal = f"{shapes.among([state])} and ({quote(column)} is null) = {null}"
    answer = _accepts(shapes, shapes.holding(state) | having, goal, state, firing, [column])
    if answer.verdict == "refused" and not null:
        # The control: but for the CHECKs on the state, the values that were tried would have done.
        about_state = [check for check in builder.checks if set(builder.solver.reads(check)) & set(shapes.inputs)]
        control = builder.build(having, shapes.rows[state], ignore=about_state) if about_state else None
        if isinstance(control, Unbuilt):
            return Answer.of(control, refused=False)
    return answer


def _accepts(shapes: Shapes, want: Want, goal: str, state: str | None, firing: Firing, topic: Sequence[str]) -> Answer:
    """Tries a row that is as wanted in the shape of each state, by INSERT and by UPDATE."""
    if not shapes.rows:
        return _strays(shapes, want, goal, firing, topic)
    rows: dict[str, Row] = {}
    for old in sorted(shapes.rows, key=lambda old: old != state):
        start = shapes.moved(old, state) if state and old != state else shapes.rows[old]
        row = start if isinstance(start, Unbuilt) else shapes.builder.build(want, start)
        if not isinstance(row, Unbuilt):
            if any(shapes.trials.run(write, firing) is None for write in shapes.inserts(row, goal)):
                return Answer("accepted", "INSERT")
            rows[old] = row
        elif not rows:
            # The builder has varied every column that the constraint reads, so another shape would fare no better.
            return Answer.of(row, refused=row.refused)
    if not state and shapes.builder.solver.broken(next(iter(rows.values())), shapes.satisfying(goal).conditions):
        return Answer("refused", "the column's type takes it for one of the states")
    inserts = [shapes.trials.insert(row, goal) for old, row in rows.items() if state in (None, old)]
    valid = partial(map, shapes.insert, shapes.rows)
    inserted = shapes.trials.judge([Trial(write, valid) for write in inserts], firing, topic)
    if inserted.verdict == "accepted":
        return replace(inserted, detail="INSERT")
    updated = _updated(shapes, rows, goal, state, firing, topic)
    return inserted if updated.verdict == "refused" else updated


def _strays(shapes: Shapes, want: Want, goal: str, firing: Firing, topic: Sequence[str]) -> Answer:
    """A part that holds no declared state, as a default partition may, can still take other values."""
    row = shapes.builder.build(want)
    if isinstance(row, Unbuilt):
        return Answer.of(row, refused=row.refused)
    valid = [sibling.insert(state) for sibling in shapes.siblings for state in sibling.rows]
    answer = shapes.trials.judge([Trial(shapes.trials.insert(row, goal), lambda: valid)], firing, topic)
    return replace(answer, detail="INSERT") if answer.verdict == "accepted" else answer


def _updated(
    shapes: Shapes, rows: dict[str, Row], goal: str, state: str | None, firing: Firing, topic: Sequence[str]
) -> Answer:
    legal = [old for old, _ in entries(shapes, state)] if state else []
    legal = [old for old in legal if old in rows] or [old for old in rows if old not in shapes.subject.terminal]
    trials = []
    for old, row in rows.items():
        for number in shapes.variants:
            # A trigger on `UPDATE OF` the state's column does not see an update that leaves it out.
            for named in (True, False) if old == state else (True,):
                write = shapes.update(old, row, goal, named=named, variant=number)
                if shapes.trials.run(write, firing) is None:
                    return Answer("accepted", "UPDATE")
            if old in legal:
                trials.append(Trial(write, _controls(shapes, old, state, number)))
    answer = shapes.trials.judge(trials, firing, topic) if trials else Answer("refused")
    return replace(answer, detail="UPDATE") if answer.verdict == "accepted" else answer


def _controls(shapes: Shapes, old: str, state: str | None, number: int) -> Callable[[], Iterable[Write]]:
    def controls() -> Iterator[Write]:
        for new in [state] if state else [new for new in shapes.rows if new != old] or [old]:
            yield from moves(shapes, old, new, [number])

    return controls


def _unknown(shapes: Shapes) -> str:
    return f"({shapes.state} is not null and not {shapes.among(shapes.subject.states)})"


def _about_state(shapes: Shapes, unbuilt: Unbuilt, state: str) -> bool:
    """Whether no values of the other columns could mend it."""
    if not unbuilt.refused or not shapes.column:
        return False
    if shapes.builder.pools.fitting(shapes.column, [state]) != [state]:
        return True
    solver = shapes.builder.solver
    if unbuilt.checks and all(solver.asks_only_presence(name, unbuilt.checks) for name in unbuilt.columns):
        return True
    keys = {key.name for key in shapes.part.leaf.foreign_keys if shapes.column in key.columns}
    return any(check.name in keys or solver.excludes(check, {shapes.column: state}) for check in unbuilt.checks[:1])


def _treats_as_unknown(shapes: Shapes, firing: Firing, state: str) -> bool:
    """Whether inserting `state` meets the same error as inserting a value that nobody knows."""
    unknown = shapes.trials.insert({**shapes.rows[state], **shapes.holding("?").values}, "true")
    run = partial(shapes.trials.run, firing=firing)
    return shapes.column is not None and run(unknown) == run(shapes.insert(state))
