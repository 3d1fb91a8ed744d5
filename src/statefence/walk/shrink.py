"""Makes a failing list of steps as short and plain as it can be while it breaks the same rule."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, permutations
from operator import ne
from time import monotonic

from statefence.steps.attempt import Attempt, Record
from statefence.steps.executor import Executor
from statefence.steps.play import Player
from statefence.steps.step import Overlap, Ref, Send, Step, Unrunnable, renamed, sends
from statefence.suite.findings import Finding

MAX_RUNS, MAX_STEPS = 1500, 20_000
PAIRS_UP_TO = 14
PAST_THE_DEADLINE = 5
"""Seconds. A worker that was still shrinking when the run ended would take its finding with it."""

Candidate = list[tuple[Step, Sequence[Ref]]]
"""Steps, each with the rows and handles that it made when it last ran."""


class Shrinker:
    def __init__(self, executor: Executor, player: Player, history: list[Record], finding: Finding) -> None:
        self._executor, self._player = executor, player
        self.history, self.finding = history, finding
        self._tried = {tuple(record.step for record in history)}
        self._last_step = executor.steps + MAX_STEPS

    def run(self) -> None:
        last = self.history[-1]
        self._try([(r.step, r.born) for r in self.history if r is last or _matters(r)])
        while self._delete_runs() | self._any(self._plainer) or self._any(self._without_pairs):
            pass

    @property
    def _best(self) -> Candidate:
        return [(record.step, record.born) for record in self.history]

    def _delete_runs(self) -> bool:
        shrunk, size = False, len(self.history) // 2 or 1
        while size:
            end = len(self.history)
            while end >= size:
                best = self._best
                shrunk |= (worked := self._try(best[: end - size] + best[end:]))
                end = min(end - (size if worked else max(1, size // 2)), len(self.history))
            size = size - 1 if size <= 4 else size // 2
        return shrunk

    def _any(self, candidates: Callable[[Candidate], Iterator[Candidate]]) -> bool:
        shrunk = False
        while any(self._try(candidate) for candidate in candidates(self._best)):
            shrunk = True
        return shrunk

    def _without_pairs(self, best: Candidate) -> Iterator[Candidate]:
        for pair in combinations(range(len(best)), 2) if len(best) <= PAIRS_UP_TO else ():
            yield [item for index, item in enumerate(best) if index not in pair]

    def _plainer(self, best: Candidate) -> Iterator[Candidate]:
        plain = [(_mapped(step, self._first_values), born) for step, born in best]
        yield plain
        for index, (step, born) in enumerate(best):
            simpler: list[Sequence[Step]] = [[plain[index][0]], *(_simpler(step) if isinstance(step, Overlap) else ())]
            for steps in simpler:
                yield [*best[:index], *((each, born) for each in steps), *best[index + 1 :]]

    def _first_values(self, send: Send) -> Send:
        choices = self._executor.system.actions[send.event].choices
        return send._replace(args=tuple((name, choices[name][0] if name in choices else v) for name, v in send.args))

    def _try(self, candidate: Candidate) -> bool:
        key = tuple(step for step, _ in candidate)
        if key in self._tried or len(self._tried) > MAX_RUNS or self._executor.steps > self._last_step:
            return False
        if monotonic() > self._executor.deadline + PAST_THE_DEADLINE:
            return False
        self._tried.add(key)
        history = self._run(candidate)
        same = [finding for finding in history[-1].findings if finding.cause == self.finding.cause] if history else []
        if not same or self._cost(history) >= self._cost(self.history):
            return False
        self.history, self.finding = history, same[0]
        return True

    def _run(self, candidate: Candidate) -> list[Record]:
        """Names are translated on the way: a row whose step was left out is replaced by the newest of its kind."""
        run, world = self._player(), self._executor.world
        made_before = {ref for record in self.history for ref in record.born}
        names: dict[Ref, Ref] = {}

        def translated(old: Ref) -> Ref:
            if old not in made_before:
                return old
            if old in born and old not in names:  # An overlap names a row that it makes itself.
                earlier = sum(ref.kind == old.kind for ref in born[: born.index(old)])
                return Ref(old.kind, world.next_row(old.kind).number + earlier)
            if newest := names.get(old) or next((ref for ref in reversed(world.born) if ref.kind == old.kind), None):
                return newest
            raise Unrunnable

        history: list[Record] = []
        for step, born in candidate:
            try:
                history.append(record := run(_mapped(step, partial(renamed, name=translated))))
            except Unrunnable:
                continue
            if record.findings:
                break
            for ref in record.born:
                if old := next((old for old in born if old.kind == ref.kind and old not in names), None):
                    names[old] = ref
        return history

    def _cost(self, history: list[Record]) -> tuple[int, ...]:
        overlaps = [record.step for record in history if isinstance(record.step, Overlap)]
        sent = [send for record in history for send in sends(record.step)]
        return (
            sum(len(overlap.sends) + bool(overlap.fault) + (overlap.time is not None) for overlap in overlaps),
            len(history),
            sum(
                len(overlap.schedule) + sum(map(ne, overlap.schedule, overlap.schedule[1:])) * 100
                for overlap in overlaps
            ),
            sum(send != self._first_values(send) for send in sent),
        )


def _matters(record: Record) -> bool:
    return any(not isinstance(entry, Attempt) or entry.changed for entry in record.entries)


def _mapped(step: Step, change: Callable[[Send], Send]) -> Step:
    if isinstance(step, Overlap):
        return step._replace(sends=tuple(map(change, step.sends)))
    return change(step) if isinstance(step, Send) else step


def _simpler(overlap: Overlap) -> Iterator[Sequence[Step]]:
    """One after another; without the fault or the time; with fewer actors; with fewer switches."""
    yield from permutations(overlap.sends) if len(overlap.sends) <= 3 else ()
    if overlap.fault:
        yield [overlap._replace(fault=None)]
    if overlap.time is not None:
        yield [overlap._replace(time=None)]
    for gone in range(len(overlap.sends)) if len(overlap.sends) > 2 and not overlap.fault else ():
        others = overlap.sends[:gone] + overlap.sends[gone + 1 :]
        rest = overlap._replace(sends=others, schedule=tuple(a - (a > gone) for a in overlap.schedule if a != gone))
        yield [rest]
        yield [overlap.sends[gone], rest]
        yield [rest, overlap.sends[gone]]
    for length in range(len(overlap.schedule)):
        for schedule in (overlap.schedule[:length], overlap.schedule[:length] + overlap.schedule[length + 1 :]):
            # The first event goes on until the schedule names another.
            yield [overlap._replace(schedule=schedule if any(schedule) else ())]
