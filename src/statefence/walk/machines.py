"""Finds and runs the hand-written machines in a suite's stateful/ folder."""

import importlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import hypothesis
from hypothesis.errors import Flaky, HypothesisException
from hypothesis.stateful import RuleBasedStateMachine

from statefence.steps.attempt import Record
from statefence.steps.drivers.call import located
from statefence.steps.play import Player, play, start_playing
from statefence.steps.step import Step, Unrunnable
from statefence.steps.trace import Trace
from statefence.suite.errors import CannotRun, Place, SuiteError, unknown
from statefence.suite.findings import Finding, Result, Table
from statefence.suite.load import Suite
from statefence.walk import draws
from statefence.walk.explorer import Explorer
from statefence.walk.extension import RuleBroken, Walk, steered
from statefence.walk.failures import investigate

EXAMPLES, RULES = 24, 10
"""For a machine that extends ours and has no settings of its own."""
MESSAGE_LINES = 40
_OUR_CALLS = ("state.teardown(", "state.writes_keep_the_rules(", "state.set_out(")


@dataclass(frozen=True)
class Machine:
    kind: type[RuleBasedStateMachine]
    place: Place
    lifecycles: tuple[str, ...]
    """Those that it walks. It runs with the first, and its findings are filed under that."""

    @property
    def extends_ours(self) -> bool:
        return issubclass(self.kind, Walk)

    @property
    def name(self) -> str:
        return f"{self.place.file}:{self.kind.__name__}"


def load_machines(suite: Suite) -> list[Machine]:
    """The machines that the files define. A name that starts with `_` is left out, as a base class may be."""
    machines = []
    for path in sorted((suite.root / "stateful").rglob("[!._]*.py")):
        file = path.relative_to(suite.root)
        name = ".".join(file.with_suffix("").parts)
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            problem = f"Importing it raised {type(error).__name__}: {error}{located(error, suite.root)}. Mend it."
            raise SuiteError(Place(str(file)), problem) from None
        for kind in vars(module).values():
            ours = inspect.isclass(kind) and issubclass(kind, RuleBasedStateMachine) and kind.__module__ == name
            if ours and not kind.__name__.startswith("_") and not inspect.isabstract(kind):
                place = Place(str(file), inspect.getsourcelines(kind)[1])
                machines.append(Machine(kind, place, _lifecycles(kind, suite, place)))
    return list({machine.name: machine for machine in machines}.values())


def run_machine(machine: Machine, explorer: Explorer, seed: int) -> Iterator[Result]:
    """Where our steps alone show a failure, they are shrunk and saved. Otherwise Hypothesis shrinks its rules."""
    explorer.executor.hears_answers = False
    if (error := _run(machine, explorer, seed, shrink=False)) is not None:
        history, executor = explorer.history, explorer.executor
        steps = [record.step for record in history]
        plain = isinstance(error, RuleBroken)
        player = partial(start_playing, executor) if plain else player_for(machine, explorer)
        if (again := _fails_again(player, steps)) is not None:
            explorer.report(investigate(executor, player, again, None if plain else machine.name))
        else:
            explorer.report(_shrunk_by_hypothesis(machine, explorer, seed, error))
    yield from explorer.results()


def player_for(machine: Machine, explorer: Explorer) -> Player:
    """Runs steps through the machine's `after_step` and invariants."""

    def start(*, thorough: bool = False) -> Callable[[Step], Record]:
        explorer.executor.reset(thorough=thorough)
        with steered(explorer):
            instance = machine.kind()
        return partial(_checked_step, machine, instance, explorer)

    return start


def _checked_step(machine: Machine, instance: Any, explorer: Explorer, step: Step) -> Record:
    try:
        instance.perform(step)
        for check in instance.invariants:
            if all(precondition(instance) for precondition in check.preconditions):
                check.function(instance)
    except RuleBroken:
        pass
    except (Unrunnable, CannotRun):
        raise
    except Exception as error:
        explorer.executor.file(explorer.history[-1], [_failure(machine, error, explorer)])
    return explorer.history[-1]


def _fails_again(player: Player, steps: list[Step]) -> list[Record] | None:
    try:
        history = play(player, steps) if steps else []
    except Unrunnable:
        return None
    return history if history and history[-1].findings else None


def _shrunk_by_hypothesis(machine: Machine, explorer: Explorer, seed: int, first: BaseException) -> Finding:
    error = _run(machine, explorer, seed, shrink=True)
    finding = _failure(machine, error or first, explorer)
    calls = [line for note in getattr(error, "__notes__", ()) for line in note.splitlines() if "state." in line]
    lines = [line.replace("state.", "", 1) for line in calls if not any(ours in line for ours in _OUR_CALLS)]
    rows = tuple((str(number), line) for number, line in enumerate(lines, 1))
    trace = Trace(finding.rule, finding.lifecycle, finding.message, (), machine.name, seed)
    flaky = error is None or isinstance(error, Flaky)
    return replace(
        finding, evidence=(*[Table(rows)] * bool(rows), *finding.evidence), trace_text=trace.dumps(), flaky=flaky
    )


def _run(machine: Machine, explorer: Explorer, seed: int, *, shrink: bool) -> BaseException | None:
    def instance() -> RuleBasedStateMachine:
        explorer.begin()
        return machine.kind()

    own = machine.kind.TestCase.settings
    default = own is hypothesis.settings.default or not getattr(
        machine.kind, "_hypothesis_internal_settings_applied", False
    )
    counts = (EXAMPLES, RULES) if default and machine.extends_ours else (own.max_examples, own.stateful_step_count)
    try:
        with steered(explorer):
            draws.run_machine(instance, seed, draws.settings(*counts, shrink=shrink))
    except CannotRun:
        raise
    except Exception as error:
        if isinstance(error, HypothesisException) and not isinstance(error, Flaky):
            raise SuiteError(machine.place, f"Hypothesis cannot run {machine.kind.__name__}: {error}") from None
        return error
    return None


def _failure(machine: Machine, error: BaseException, explorer: Explorer) -> Finding:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    executor = explorer.executor
    if isinstance(error, RuleBroken) and explorer.broken:
        return explorer.history[-1].findings[0]
    said, *more = executor.database.redact(str(error)).splitlines() or [""]
    said = said if isinstance(error, AssertionError) and said else f"{type(error).__name__}: {said}".rstrip(": ")
    return Finding(
        rule="walk/machine",
        lifecycle=machine.lifecycles[0],
        field=machine.kind.__name__,
        place=machine.place,
        message=executor.database.redact(f"{machine.kind.__name__}: {said}{located(error, executor.suite.root)}"),
        evidence=(Table(tuple((line,) for line in more[:MESSAGE_LINES])),) if more else (),
        mend="Mend the code, or the machine's rule.",
    )


def _lifecycles(kind: type, suite: Suite, place: Place) -> tuple[str, ...]:
    named = getattr(kind, "lifecycles", ()) or tuple(suite.specs)
    names = (named,) if isinstance(named, str) else tuple(named)
    for name in names:
        if name not in suite.specs:
            raise SuiteError(place, unknown("lifecycle", name, suite.specs))
    return names
