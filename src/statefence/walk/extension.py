"""The generated walk as a machine that users extend, for rules that a spec cannot say."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from random import Random
from typing import Any, ClassVar

from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from statefence.postgres.catalog import Connection
from statefence.steps import world
from statefence.steps.attempt import Attempt, Record
from statefence.steps.options import handles_for, variants
from statefence.steps.play import run_step
from statefence.steps.step import Ref, Send, Step, Unrunnable, argument
from statefence.suite.errors import CannotRun, unknown
from statefence.walk.chooser import Chooser
from statefence.walk.explorer import Explorer
from statefence.walk.machine import DRAW, Steering

STRIDE = 3
"""The steps that are taken between two of the machine's own rules."""

_steering: ContextVar[Steering] = ContextVar("steering")


@dataclass(frozen=True, repr=False)
class Row:
    """A row as it was when it was looked at."""

    name: Ref
    state: str
    values: Mapping[str, Any]
    """Its columns as JSON gives them, with fractions as text."""

    def __repr__(self) -> str:
        return str(self.name)


@dataclass(frozen=True)
class Change:
    table: str
    old: Mapping[str, Any] | None
    new: Mapping[str, Any] | None


@dataclass(frozen=True)
class StepResult:
    event: str | None
    """As `spec.event`. None where time passed."""
    row: Row | None = None
    """The row that the event named, as it was before."""
    args: Mapping[str, Any] = field(default_factory=dict)
    applied: bool = False
    """Whether the event was allowed and did its work."""
    returned: Any = None
    """What a `call` returned, or the rows that SQL did."""
    changes: tuple[Change, ...] = ()


class RuleBroken(Exception):
    """A step of the machine broke a rule of the specs."""


@contextmanager
def steered(explorer: Explorer) -> Iterator[None]:
    """Each `Walk` that is made inside walks for `explorer`."""
    token = _steering.set(Steering.of(explorer, STRIDE))
    try:
        yield
    finally:
        _steering.reset(token)


class Walk(RuleBasedStateMachine):
    """Walks the `lifecycles`, or all of them, as the `walk` phase does. Add rules and invariants that assert."""

    lifecycles: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        if (current := _steering.get(None)) is None:
            raise CannotRun(f"{type(self).__name__} needs a suite. Put it in stateful/, and run statefence check.")
        self._steering, self._explorer = current, current.explorer
        self._chooser: Chooser | None = None
        self._explorer.begin()
        self.conn: Connection = self._explorer.executor.conn
        """An autocommit connection. What is written through it is judged too, as far as it can be without an event."""
        self.dsn = self._explorer.executor.stage.url

    def rows(self, lifecycle: str, *states: str) -> list[Row]:
        """The lifecycle's rows, in order of creation; with `states`, those in one of them."""
        self.writes_keep_the_rules()
        lifecycles = self._explorer.executor.system.lifecycles
        if lifecycle not in lifecycles:
            raise LookupError(unknown("lifecycle", lifecycle, lifecycles))
        for state in set(states) - lifecycles[lifecycle].spec.states.keys():
            raise LookupError(unknown("state", state, lifecycles[lifecycle].spec.states))
        rows = self._explorer.world.rows(lifecycles[lifecycle])
        return [_seen(row) for row in rows if (row.state in states if states else row.exists)]

    def send(self, event: str, row: Row | None = None, /, **args: Any) -> StepResult:
        """Sends `spec.event`, with the newest handle if it holds one. An argument left out takes its first value."""
        actions, known = self._explorer.executor.system.actions, self._explorer.world
        if event not in actions:
            raise LookupError(unknown("event", event, actions))
        action, named = actions[event], known.row(row.name) if row else None
        for name in args.keys() - action.event.args.keys():
            raise LookupError(unknown("argument", name, action.event.args))
        held = handles_for(action, named, known)[-1:] if action.holds else []
        if (send := next(variants(action, named, held[0] if held else None, known), None)) is None:
            raise LookupError(f"{event} takes a row as an argument, and there is none yet.")
        given = {name: value.name if isinstance(value, Row) else argument(value) for name, value in args.items()}
        return self.perform(send._replace(args=tuple((dict(send.args) | given).items())))

    def pass_time(self) -> None:
        self.perform("time")

    def after_step(self, step: StepResult) -> None:
        """Called after each event, and each time that time passes."""

    @initialize(draw=DRAW)
    def set_out(self, draw: bytes) -> None:
        self._chooser = self._steering.set_out(Random(draw), self._take)

    @rule(draw=DRAW)
    def advance(self, draw: bytes) -> None:
        if self._chooser:
            self._steering.advance(self._chooser, Random(draw), self._take)

    @invariant()
    def writes_keep_the_rules(self) -> None:
        record = Record("settle")
        self._explorer.executor.catch_up(record)
        if record.findings:
            raise AssertionError(f"{record.findings[0].rule}: {record.findings[0].message}")

    def perform(self, step: Step) -> StepResult:
        self.writes_keep_the_rules()
        executor = self._explorer.executor
        before = _seen(executor.world.row(step.row)) if isinstance(step, Send) and step.row else None
        self._explorer.note(record := run_step(executor, step))
        executor.channel.release()
        if record.findings:
            raise RuleBroken
        result = self._result(record.attempts[0], before) if isinstance(step, Send) else StepResult(None)
        self.after_step(result)
        return result

    def _take(self, step: Step) -> bool:
        try:
            # The generated walk has judged what holds only in the end.
            if step not in ("settle", "recover"):
                self.perform(step)
        except Unrunnable:
            return False
        return True

    def _result(self, attempt: Attempt, row: Row | None) -> StepResult:
        tables, outcome = self._explorer.executor.system.catalog.tables, attempt.outcome
        changes = (
            Change(str(tables[c.table]), c.old[0] if c.old else None, c.new[0] if c.new else None)
            for c in attempt.effect.changes
        )
        args = {name: attempt.parameters[name] for name, _ in attempt.send.args}
        returned = outcome.value if attempt.action.event.call else outcome.returned
        return StepResult(attempt.action.name, row, args, attempt.applied, returned, tuple(changes))


def _seen(row: world.Row) -> Row:
    return Row(row.ref, row.state, row.values)
