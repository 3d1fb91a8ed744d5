"""Replays a model on the real code: every transition of a fenced one, the counterexample of an unfenced one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from statefence.steps.step import Unrunnable
from statefence.suite.findings import Finding, Undecided
from statefence.tla.drive import Broken, Drive, Move, turned_away
from statefence.tla.graph import Call, Transition
from statefence.tla.tour import Tour


@dataclass(frozen=True)
class Replayed:
    summary: str
    problems: Sequence[Finding | Undecided] = ()
    trace: str | None = None
    """The counterexample, as an ordinary trace."""


class Conformance:
    def __init__(self, drive: Drive) -> None:
        self._drive, self._graph, self._tour = drive, drive.graph, Tour(drive.graph)
        self._disabled: dict[int, list[Call]] = {}
        self._refused = self._state = 0

    def run(self) -> Replayed:
        """Stops at the first finding that no waiver covers."""
        problems: list[Finding | Undecided] = []
        paths = 0
        while not paths or self._tour.goal() is not None:
            paths += 1
            try:
                self._tour.start_from(self._drive.begin())
                if (goal := self._tour.goal()) is not None:
                    self._tour.path(goal, self._visit, self._drive.take)
            except Broken as broken:
                waived = self._drive.executor.suite.waiver_of(broken.finding)
                problems.append(broken.finding if waived else self._shortest(broken.finding))
                if not waived or not self._drive.moves:
                    break
        taken, total = len(self._tour.taken), self._graph.edges.number_of_edges()
        summary = f"{taken:,} of {total:,} transitions ({100 * taken // max(total, 1)}%) on {paths:,} paths"
        return Replayed(f"{summary}; {self._refused:,} disabled actions refused", problems or self._untested())

    def _visit(self, state: int) -> None:
        self._state = state
        if state not in self._disabled:
            self._disabled[state] = [call for call in self._graph.states[state].calls.values() if call.must_refuse]
        while self._disabled[state]:
            self._refused += self._drive.try_disabled(self._disabled[state].pop(0), state)

    def _shortest(self, finding: Finding) -> Finding:
        """The same finding again, by the shortest known way if that is enough."""
        moves = self._drive.moves
        if not moves or finding.rule.endswith("/hang"):
            return finding
        for attempt in ([*self._tour.way_to(self._state), moves[-1]], moves):
            if (again := self._broken_by(attempt)) and again.cause == finding.cause:
                return again
        return replace(finding, flaky=True)

    def _broken_by(self, moves: Sequence[Move]) -> Finding | None:
        try:
            self._drive.begin(thorough=True)
            state = next((move.source for move in moves if isinstance(move, Transition)), self._state)
            for move in moves:
                if isinstance(move, Call):
                    self._drive.try_disabled(move, state)
                elif self._drive.take(move) == move:
                    state = move.target
                else:
                    break
        except Broken as broken:
            return broken.finding
        return None

    def _untested(self) -> list[Finding | Undecided]:
        states = self._graph.states
        enabled = {call.action for state in states for call in state.calls.values() if call.enabled}
        taken = {states[each.source].calls[each.label].action for each in self._tour.taken}
        mapping = self._drive.mapping
        missed = [name for name in mapping.actions if name not in taken and (name in enabled or not taken)]
        if not missed:
            return []
        problem = (
            f"No transition of {', '.join(missed)} was replayed. See that Next has it, that the bound leaves room "
            "for it, and that the set-up and 'args' let the code take it."
        )
        return [Undecided(self._drive.model.name, problem, mapping.file.place("actions", missed[0]))]


def refute(drive: Drive) -> Replayed:
    """Tries the counterexample of an unfenced model. Code that has the fence does not follow it to its end."""
    model, path = drive.model, drive.graph.counterexample()
    if not path:
        problem = f"No step within the model's bound breaks {model.expects}, so there is nothing to replay. Widen it."
        return Replayed("not replayed", [Undecided(model.name, problem, model.place)])
    try:
        drive.begin(thorough=True)
        parting = _parting(drive, path)
    except Broken as broken:
        return Replayed("the counterexample fails on the code", [broken.finding])
    message = f"Without its fence, the model {model.module.stem} breaks {model.expects} by these steps."
    lifecycle = next((a.action.spec.name for record in drive.history[::-1] for a in record.attempts), model.name)
    trace = drive.trace("tla/unfenced-code", lifecycle, message)
    if parting:
        return Replayed(parting, trace=trace)
    finding = Finding(
        rule="tla/unfenced-code",
        lifecycle=model.name,
        invariant=model.expects,
        place=model.place,
        message=f"The code follows the unfenced model to the state that breaks {model.expects}.",
        mend=f"Put the fence into the code.\nstatefence tla {model.name}",
    )
    return Replayed("the code follows the counterexample", [drive.told(finding)], trace)


def _parting(drive: Drive, path: Sequence[Transition]) -> str | None:
    """Where the code leaves `path`. The rest is still sent, so that the trace is whole."""
    for done, transition in enumerate(path, 1):
        before = len(drive.history)
        try:
            if drive.take(transition) == transition:
                continue
        except Broken as broken:
            if not broken.finding.rule.startswith("tla/"):
                raise
        refused = any(turned_away(attempt) for record in drive.history[before:] for attempt in record.attempts)
        with suppress(Unrunnable):
            for later in path[done:]:
                drive.force(later)
        return f"the code {'refuses' if refused else 'differs at'} step {done} of {len(path)}, {transition.label}"
    return None
