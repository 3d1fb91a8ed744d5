"""Runs overlapping events a statement at a time."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING

from psycopg.errors import LockNotAvailable

from statefence.steps.attempt import Attempt, Race, Record
from statefence.steps.drivers.http import HttpDriver
from statefence.steps.drivers.outcome import CONTENTION, DEADLOCK, OPTIMISTIC, Outcome
from statefence.steps.drivers.parameters import Parameters
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.effect import Effect
from statefence.steps.executor import Executor
from statefence.steps.locks import Locks
from statefence.steps.order import Timeline
from statefence.steps.owners import Owners
from statefence.steps.runners import INTERRUPTED, Runner, SqlRunner, WireRunner
from statefence.steps.step import Overlap, Send
from statefence.steps.turns import Turns
from statefence.steps.waits import Waits

if TYPE_CHECKING:
    from statefence.steps.drivers.fleet import Fleet

MANY_TURNS = 200
"""An overlap that has taken this many, and outlasted the time-out too, is going round in circles."""


class Scheduler:
    def __init__(self, executor: Executor, step: Overlap, record: Record) -> None:
        self._executor, self._step, self._record = executor, step, record
        self._stage, self._locks = executor.stage, Locks(executor.channel)

    def run(self) -> None:
        executor, sends = self._executor, self._step.sends
        attempts = [self._begin(send) for send in sends]
        for attempt in attempts:
            attempt.reuses_fresh |= bool(attempt.action.fresh_args) and sends.count(attempt.send) > 1
        executor.channel.release()
        executor.raced = True
        spare = [replace(attempt, effect=Effect()) for attempt in attempts] if self._stage.wounded else []
        self._play(attempts)
        if self._echoed:
            self._stage.wounded = False
            self._stage.restart(executor.system.actions.values())
            if spare and not any(attempt.effect.changes for attempt in attempts):
                self._play(spare)
        self._record.entries.append(self._race)
        executor.file(self._record, self._timeline.judge())
        if (fleet := self._stage.fleet) and fleet.must_grow:
            self._record.premature = _grow(fleet, executor)

    def _begin(self, send: Send) -> Attempt:
        executor = self._executor
        if executor.world.awaits(send) and not all(map(executor.world.awaits, self._step.sends)):
            return Attempt(send, executor.action(send), None, None, Parameters(), resolved=False)
        return executor.begin(send)

    def _play(self, attempts: list[Attempt]) -> None:
        stage = self._stage
        self._race = race = Race(attempts, self._step.fault)
        self._timeline = Timeline(self._executor, race)
        self._runners = [self._cast(number, attempt) for number, attempt in enumerate(attempts)]
        self._owners = owners = Owners(self._runners, stage.proxy)
        self._waits = Waits(self._runners, owners, self._locks, stage, self._executor.suite.settings.timeout)
        self._turns = Turns(self._step.schedule, race.choices)
        self._echoed = False
        """An event failed only because of a fault that we injected in an earlier step."""
        if wired := list(owners.wired.values()):
            stage.prepare(attempts)
        with stage.proxy.controlled(owners) if wired and stage.proxy else nullcontext():
            self._take_turns()
        for runner in wired:
            if runner.wounded:
                stage.wounded = True
                stage.dismiss(runner.number)
        self._timeline.unsure = owners.unsure or _handed_over(wired)
        race.statements.extend(runner.statements for runner in self._runners)

    def _cast(self, number: int, attempt: Attempt) -> Runner:
        if isinstance(driver := attempt.action.driver, SqlDriver):
            channel = self._executor.actor_channel(number)
            return SqlRunner(number, attempt, driver, channel, self._locks, defers=self._stage.defers)
        assert self._stage.proxy is not None
        return WireRunner(number, attempt, self._stage, self._stage.proxy)

    def _take_turns(self) -> None:
        deadline = monotonic() + self._waits.timeout
        while live := [runner for runner in self._runners if not runner.outcome]:
            ready = [runner for runner in live if (runner.pending() if runner.started else self._can_start(runner))]
            busiest = max(live, key=lambda runner: len(runner.statements))
            if len(busiest.statements) > MANY_TURNS and monotonic() > deadline:
                self._give_up(busiest, f"It was still going after {len(busiest.statements):,} statements")
            elif ready:
                if self._step.time == len(self._race.choices):
                    self._pass_time()
                self._turn(self._turns.choose(ready))
            elif started := [runner for runner in live if runner.started]:
                self._wait_for_any(started)
            else:
                self._timeline.started(live[0].number)
                live[0].outcome = INTERRUPTED
                self._finish(live[0], INTERRUPTED)
            self._wake_the_waiting()

    def _can_start(self, runner: Runner) -> bool:
        if not (runner.attempt.resolved or self._executor.world.awaits(runner.attempt.send)):
            runner.attempt = self._race.attempts[runner.number] = self._executor.begin(runner.attempt.send)
            self._timeline.join(runner.number)
        return runner.attempt.resolved

    def _pass_time(self) -> None:
        if not self._timeline.lapsed:
            with suppress(LockNotAvailable):
                self._timeline.lapse(at_rest=not any(runner.in_transaction() for runner in self._runners))
                self._race.lines.append((self._race.choices[-1][0] if self._race.choices else 0, "[time passes]"))

    def _turn(self, runner: Runner) -> None:
        self._owners.running = runner
        if not runner.started:
            runner.started = True
            self._timeline.started(runner.number)
            runner.start()
            self._follow(runner)
        if isinstance(runner, WireRunner) and not runner.outcome:
            self._owners.disown_poller(runner)
        if runner.outcome or (pending := runner.pending()) is None:
            return
        fault, self._owners.running = self._step.fault, runner
        strikes = fault.kind if fault and (fault.actor, fault.at) == (runner.number, len(runner.statements)) else None
        runner.statements.append(pending.kind)
        runner.last_sent, runner.thwarted = pending.text, None if runner.thwarted == pending.text else runner.thwarted
        if pending.kind != "commit":
            runner.tried_a_lock = "pg_try_advisory" in pending.text.lower()
        self._turns.note(pending)
        if strikes:
            runner.override = INTERRUPTED
        if strikes == "cut":
            self._say(runner, "[the connection is cut]")
            runner.cut()
        else:
            self._say(runner, self._stage.database.redact(pending.text))
            if strikes:
                self._say(runner, "[the reply is lost]")
            runner.lose() if strikes else runner.go()
        self._follow(runner)
        if runner.blockers:
            self._race.blocked.add(len(self._race.choices) - 1)

    def _follow(self, runner: Runner) -> None:
        """Lets `runner` run until it wants another turn, has ended, or cannot go on, and notes what it did."""
        was_blocked = bool(runner.blockers)
        in_time = self._waits.follow(runner)
        self._race.stalled.update(each.number for each in self._owners.stalled)
        if (fleet := self._stage.fleet) and self._is_queued(runner):
            self._owners.unsure |= fleet.probe()
        if was_blocked != bool(runner.blockers):
            self._say(runner, f"[waits for {_names(runner.blockers)}]" if runner.blockers else "[goes on]")
        self._look(runner) if in_time else self._give_up(runner, "")

    def _is_queued(self, runner: Runner) -> bool:
        unserved = runner in self._owners.stalled and not runner.statements
        return unserved and isinstance(runner.attempt.action.driver, HttpDriver)

    def _look(self, runner: Runner) -> None:
        if runner.error and not (runner.override and runner.override.status == "deadlock"):
            self._say(runner, f"[fails with {runner.error}]")
            if runner.error in CONTENTION and len(self._runners) > 1:
                runner.thwarted = runner.last_sent
            if runner.error == DEADLOCK:  # Code that retries would hide it.
                runner.override = Outcome("deadlock", detail="The server cancelled its statement.")
        if runner.may_have_committed:
            actors = {pid: owner.number for pid, owner in self._owners.by_backend.items()}
            self._timeline.observe(runner.number, actors, expecting=runner.statements[-1:] == ["commit"])
        runner.error, runner.may_have_committed = "", False
        if runner.outcome:
            self._finish(runner, runner.outcome)

    def _finish(self, runner: Runner, outcome: Outcome) -> None:
        runner.blockers = set()
        if isinstance(runner, WireRunner):
            failed = outcome.status == "error" and (outcome.disconnected or not runner.statements)
            struck = any(isinstance(other, WireRunner) and other.wounded for other in self._runners)
            if failed and not runner.override and (self._stage.wounded or struck):
                self._echoed, outcome = True, INTERRUPTED
            self._owners.release(runner)
        gives_way = runner.attempt.action.event.optimistic or runner.tried_a_lock or outcome.code in OPTIMISTIC
        excused = runner.thwarted or self._timeline.lapsed or (gives_way and self._timeline.had_company(runner.number))
        if outcome.status == "refused" and excused:
            outcome = replace(outcome, status="conflict")
        runner.attempt.outcome = runner.override or outcome
        self._timeline.finished(runner.number)

    def _wake_the_waiting(self) -> None:
        moved = True
        while moved:
            moved = False
            for runner in self._waits.to_revisit():
                before = runner.blockers
                self._follow(runner)
                moved |= runner.blockers != before or bool(runner.outcome)
            moved = moved or self._break_deadlock()

    def _break_deadlock(self) -> bool:
        if not (cycle := self._waits.deadlock()):
            return False
        victim, *others = cycle
        chain = "".join(f"{other.attempt.action.short}, which waits for " for other in others)
        whom = f"{chain}it" if others else "a lock that it holds on another connection"
        victim.override = Outcome("deadlock", detail=f"It waits for {whom}.")
        self._say(victim, "[deadlock]")
        self._waits.cancel(victim)
        victim.blockers = set()
        self._follow(victim)
        return True

    def _wait_for_any(self, live: list[Runner]) -> None:
        """No actor can take a turn, so only a time-out, the server or an actor's own process can change anything."""
        deadline = monotonic() + self._waits.timeout
        while monotonic() < deadline:
            for runner in live:
                self._owners.running = runner
                runner.listen(0.005)
                self._follow(runner)
                if runner.outcome or runner.pending() or self._waits.deadlock():
                    return
        # Those that wait for a lock may well go on once its holder is out of the way.
        runner = min(live, key=lambda runner: bool(runner.blockers))
        self._give_up(runner, f"It waits for a lock of {_names(runner.blockers)}" if runner.blockers else "")

    def _give_up(self, runner: Runner, waits: str) -> None:
        self._say(runner, "[never returns]")
        runner.override = None
        runner.outcome = runner.abandon(waits)
        self._look(runner)

    def _say(self, runner: Runner, text: str) -> None:
        self._race.lines.append((runner.number, text))


def _grow(fleet: "Fleet", executor: Executor) -> bool:
    """The new processes come up on the starting rows, as the first did."""
    checkpoint = executor.save()
    executor.reset()
    grown = fleet.grow(lambda: bool(executor.absorb(executor.drain()).written() - executor.system.journals))
    executor.restore(checkpoint)
    return grown


def _handed_over(runners: list[WireRunner]) -> bool:
    """Callers that share a client object may pass work through memory: one claims a row, and the other returns it."""
    givers = [r.attempt for r in runners if r.shares and r.attempt.wrote]
    takers = [r.attempt for r in runners if r.attempt.outcome.returned and not r.attempt.wrote]
    return any(a.action is b.action and a.outcome.status == "refused" for a in givers for b in takers)


def _names(runners: set[Runner]) -> str:
    return " and ".join(sorted(runner.attempt.action.short for runner in runners))
