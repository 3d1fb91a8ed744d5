"""Judges an overlap: the data after each commit, and whether some order of its events satisfies their specs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, permutations

import psycopg

from statefence.postgres.rewind import rewound, separable
from statefence.steps import handles, oracle
from statefence.steps.attempt import Attempt, Race, Situation, When
from statefence.steps.effect import Move, changed_columns, transactions
from statefence.steps.executor import Executor
from statefence.steps.halfway import Halfway
from statefence.steps.lapse import Lapse
from statefence.steps.repeats import share_the_work
from statefence.steps.world import Row
from statefence.suite.findings import Finding

BROKE_HERE = "[the rule is broken here]"
_ORDERED_IN_FULL = 5
_MENDS = {
    **dict.fromkeys(
        ("walk/not-refused", "walk/illegal-edge", "walk/stale-handle"),
        "No order of these events fits their specs. Check and write in one statement, or lock what is checked.",
    ),
    "walk/not-applied": "Wait for the lock or try again. If it is meant to give way, mark the event 'optimistic'.",
    "walk/invariant": "Lock what is checked, or let a unique index or a constraint enforce the rule.",
}


class Timeline:
    """What the scheduler has seen of one overlap."""

    def __init__(self, executor: Executor, race: Race) -> None:
        self._executor, self._race, self._attempts = executor, race, race.attempts
        self._start: dict[Row, str | None] = {a.row: a.row.state for a in race.attempts if a.row}
        self._whens: dict[tuple[int, frozenset[int]], When] = {
            (number, frozenset()): attempt.situation.when for number, attempt in enumerate(race.attempts)
        }
        """Per actor, its `when` on the data as a set of others had left it."""
        self._writers: list[int] = []
        """In the order of their last commits."""
        self._ended: list[int] = []
        self._ended_before: dict[int, tuple[int, ...]] = {}
        self._findings: list[Finding] = []
        self._last_commit = (0, 0)
        self.unsure = False
        """Whether a statement may have been put down to the wrong actor."""
        self.lapsed: Lapse | None = None
        self._halfway = Halfway(race.attempts)

    def started(self, actor: int) -> None:
        self._ended_before[actor] = tuple(self._ended)

    def join(self, actor: int) -> None:
        """Takes in an actor that has been waiting for the row that it names."""
        when = self._attempts[actor].situation.when
        self._whens = {key: known for key, known in self._whens.items() if key[0] != actor}
        self._whens[actor, frozenset(self._writers)] = when
        self._halfway.sees(actor, when, started=False)
        if row := self._attempts[actor].row:
            self._start.setdefault(row, row.state)

    def had_company(self, actor: int) -> bool:
        """Whether another actor has been under way since this one started."""
        return len(self._ended_before) > len(self._ended_before[actor]) + 1

    def lapse(self, *, at_rest: bool) -> None:
        """Passes time, unless a row with a clock is locked. `at_rest` says that no transaction is open."""
        changes, invariants = self._executor.lapse(waits=False).changes, self._executor.suite.invariants
        self.lapsed = Lapse(changes, self._ended_before, invariants, at_rest=at_rest)

    def observe(self, running: int, actors: Mapping[int, int], *, expecting: bool) -> None:
        """Judges each new commit. `actors` says whose each backend is; `expecting`, whether one is likely."""
        executor, lines = self._executor, self._race.lines
        changes, invariants = executor.witness.look(self._attempts[running].action, expecting=expecting)
        for transaction in transactions(changes) if changes else ():
            actor = actors.get(transaction[0].backend, running)
            attempt, effect = self._attempts[actor], executor.absorb(transaction)
            attempt.effect.extend(effect)
            self._halfway.committed(actor, effect, [n for n in self._ended_before if n not in self._ended])
            if self.lapsed:
                self.lapsed.committed(actor, transaction)
            for move in effect.moves.values():
                self._start.setdefault(move.row, move.before)
                if move.edges or move.before is None:
                    lines.append((actor, f"[{move.row} {move}]"))
            self._last_commit = (len(lines), actor)
            found = executor.watch.after(effect, attempt, invariants)
            found = self.lapsed.trusted_of_data(found) if self.lapsed else found
            if self._counts(found) and not self._counts(self._findings):
                lines.append((actor, BROKE_HERE))
            self._findings += found
            self._writers = [*(writer for writer in self._writers if writer != actor), actor]
            self._whens = {key: when for key, when in self._whens.items() if actor not in key[1]}
        written = frozenset(self._writers)
        for number, attempt in enumerate(self._attempts if changes else ()):
            if number not in written and number not in self._ended and attempt.resolved and not _about_new_row(attempt):
                when = self._whens[number, written] = executor.witness.when(attempt)
                self._halfway.sees(number, True if self.lapsed else when, started=number in self._ended_before)

    def finished(self, actor: int) -> None:
        attempt = self._attempts[actor]
        self._executor.examine(attempt)
        self._halfway.finished(actor)
        if attempt.action.kind == "picks":
            attempt.own = self._picked(attempt)
        if _about_new_row(attempt):
            self._whens[actor, frozenset({*self._writers, actor})] = attempt.situation.when
        self._ended.append(actor)
        status = attempt.outcome.status
        if status in ("ok", "refused"):
            self._race.lines.append((actor, "[succeeds]" if status == "ok" else "[is refused]"))

    def _picked(self, attempt: Attempt) -> list[Move]:
        """A row that it only read may have moved on since. One that it should have moved was another's first."""
        action, moves = attempt.action, attempt.effect.moves
        due = {row for row, state in self._start.items() if action.targets and state not in action.targets}
        own = [move for move in attempt.own if move.row in moves or move.row in due or move.row not in self._start]
        rewritten = (m for m in moves.values() if m.row in due and m.row.lifecycle is action.lifecycle and not m.edges)
        return own or [move for move in rewritten if attempt.wrote and move.after in action.targets]

    def judge(self) -> list[Finding]:
        order, situations, findings = self._best_order()
        for actor in order:
            attempt = self._attempts[actor]
            attempt.situation = situations[actor]
            # A handle that an earlier event of this overlap granted can be superseded too.
            handles.find_superseded(attempt)
            self._executor.conclude(attempt)
        if self._counts(findings) and not self._counts(self._findings):
            at, actor = self._last_commit if findings[0].rule != "walk/deadlock" else (0, 0)
            self._race.lines.insert(at or len(self._race.lines), (actor, BROKE_HERE))
        findings += self._findings
        return [replace(f, mend=_MENDS.get(f.rule, f.mend)) for f in findings] if len(order) > 1 else findings

    def _best_order(self) -> tuple[Sequence[int], dict[int, Situation], list[Finding]]:
        """The first order that satisfies the specs, or else the order of the commits with what it breaks."""
        observed = self._observed_order()
        situations = self._situations(observed)
        if self.unsure:
            found = (
                f for a in self._attempts for f in (*oracle.errors(a), *oracle.edges(a.effect.moves.values(), None))
            )
            return observed, situations, self._trusted(found)
        findings = self._broken(observed, situations)
        if findings and len(observed) <= _ORDERED_IN_FULL:
            for order in list(permutations(observed))[1:]:
                if self._is_possible(order) and (other := self._try(order)) is not None:
                    if not (broken := self._broken(order, other)):
                        return order, other, []
                    if self._counts(findings) and not self._counts(broken):
                        observed, situations, findings = list(order), other, broken
        return observed, situations, findings

    def _observed_order(self) -> list[int]:
        """Writers by their commits; the others, and those that left alone the row that they name, where they ended."""
        attempts = self._attempts
        writers = [n for n in self._writers if attempts[n].row is None or any(m.changed for m in attempts[n].own)]
        by_commit = iter(writers)
        return [next(by_commit) if actor in writers else actor for actor in self._ended]

    def _is_possible(self, order: Sequence[int]) -> bool:
        states, attempts, observed = dict(self._start), self._attempts, self._observed_order()
        for position, actor in enumerate(order):
            attempt, later = attempts[actor], order[position + 1 :]
            if any(other in self._ended_before[actor] or _overtook(attempts[other], attempt) for other in later):
                return False
            passed = (other for other in later if observed.index(other) < observed.index(actor))
            if any(_came_too_late(attempt, attempts[other]) for other in passed):
                return False
            if attempt.row and states[attempt.row] is None:
                return False
            for move in attempt.effect.moves.values():
                if move.edges or move.before is None or (move.changed and move in attempt.own):
                    if move.before != states[move.row] and not self._interleaved(move.row):
                        return False
                    states[move.row] = move.after
        return True

    def _interleaved(self, row: Row) -> bool:
        """Whether someone moved `row` between two transactions of one event, so that no order could join up."""
        moves = (attempt.effect.moves.get(row) for attempt in self._attempts)
        paths = ([("", move.start), *move.edges, (move.after, "")] for move in moves if move)
        return any(old != new for path in paths for (_, old), (new, _) in pairwise(path))

    def _try(self, order: Sequence[int]) -> dict[int, Situation] | None:
        try:
            return self._situations(order, rewind=True)
        except psycopg.IntegrityError:
            return None

    def _situations(self, order: Sequence[int], *, rewind: bool = False) -> dict[int, Situation]:
        states, repeats, situations = dict(self._start), self._executor.repeats, {}
        for position, actor in enumerate(order):
            attempt, earlier = self._attempts[actor], order[:position]
            before = attempt.situation
            state = states[attempt.row] if attempt.row else None
            if attempt.row and attempt.own and attempt.own[0].changed:
                state = attempt.own[0].before
            stale = before.stale or any(attempt.handle in self._attempts[other].superseded for other in earlier)
            writers = frozenset(
                other for other in (*earlier, *[actor] * _about_new_row(attempt)) if other in self._writers
            )
            beside = (self._attempts[other] for other in earlier if other not in self._ended_before[actor])
            shared = attempt.wrote and any(share_the_work(attempt, other) for other in beside)
            repeat = repeats.include(attempt) and not shared
            situation = Situation(state, self._when(actor, writers, strictly=rewind), stale, repeat)
            between = self._halfway.situations(actor, situation)
            situations[actor] = next((each for each in between if not self._judge(actor, each)), situation)
            states |= {move.row: move.after for move in attempt.effect.moves.values() if move.edges or not move.before}
            repeats = repeats.after(attempt) if attempt.wrote else repeats
        return situations

    def _when(self, actor: int, writers: frozenset[int], *, strictly: bool) -> When:
        """What was not seen is asked of the data with the other writers' changes taken back."""
        attempt, executor = self._attempts[actor], self._executor
        unasked = attempt.action.condition is None or not attempt.resolved
        if self.lapsed or unasked or (_about_new_row(attempt) and not attempt.own):
            return True
        if (actor, writers) not in self._whens:
            kept = [change for n in writers for change in self._attempts[n].effect.changes]
            undone = separable([change for each in self._attempts for change in each.effect.changes], kept)
            try:
                with rewound(executor.channel, executor.system.catalog, executor.bypass, undone):
                    self._whens[actor, writers] = executor.witness.when(attempt)
            except psycopg.IntegrityError:
                if strictly:
                    raise
                return next(when for (number, _), when in reversed(self._whens.items()) if number == actor)
        return self._whens[actor, writers]

    def _broken(self, order: Sequence[int], situations: Mapping[int, Situation]) -> list[Finding]:
        return self._trusted(finding for actor in order for finding in self._judge(actor, situations[actor]))

    def _judge(self, actor: int, situation: Situation) -> list[Finding]:
        return oracle.judge(self._attempts[actor], situation, self._executor.world, self._executor.system)

    def _trusted(self, findings: Iterable[Finding]) -> list[Finding]:
        return self.lapsed.trusted(findings) if self.lapsed else list(findings)

    def _counts(self, findings: Sequence[Finding]) -> bool:
        return any(not self._executor.suite.waiver_of(self._executor.named(finding)) for finding in findings)


def _about_new_row(attempt: Attempt) -> bool:
    return attempt.action.condition is not None and attempt.action.condition.of == "new row"


def _came_too_late(second: Attempt, first: Attempt) -> bool:
    """`second` reported success for the same request and changed less, as when its guarded write matched no row.

    Had it gone first, it would have used up what their `when` asks for.
    """
    if first.action is not second.action or not first.action.condition or second.outcome.status != "ok":
        return False
    alike = all(
        value == dict(first.send.args)[name] for name, value in second.send.args if name in first.action.choices
    )
    return alike and not changed_columns(first.effect.changes) <= changed_columns(second.effect.changes)


def _overtook(first: Attempt, second: Attempt) -> bool:
    """`first` superseded the handle of `second` on its row, and `second` wrote to that row afterwards."""
    if second.handle not in first.superseded or second.handle is None:
        return False
    theirs, ours = (attempt.effect.moves.get(second.handle.row) for attempt in (first, second))
    return bool(theirs and ours and ours.changed and theirs.position < ours.position)
