"""Runs overlapping events a statement at a time. PostgreSQL says who is blocked; locks are never modelled."""

import json
from contextlib import nullcontext
from time import monotonic

from statefence.postgres.channel import Query
from statefence.steps.attempt import Race, Record
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.executor import Executor
from statefence.steps.order import Timeline
from statefence.steps.runners import INTERRUPTED, Runner, SqlRunner, WireRunner
from statefence.steps.step import Overlap
from statefence.steps.wire.proxy import Connection

MAX_TURNS = 2000
STREAK = 40
"""After this many turns in a row an actor gives way, since it may be polling for what another holds."""
PATIENCE, SHORT_PATIENCE = 0.5, 0.03
"""How long silent code may run before it is taken to be waiting for another actor; less once that has been seen."""

_NOBODY = -1
_TAKES_NO_TURN = ("free", "begin", "rollback")
_BLOCKERS = Query("select to_json(pg_blocking_pids($1) || pg_safe_snapshot_blocking_pids($1))", [23])
_CANCEL = Query("select pg_cancel_backend($1)", [23])


class Scheduler:
    def __init__(self, executor: Executor, step: Overlap, record: Record) -> None:
        self._executor, self._step, self._record = executor, step, record
        self._proxy = executor.stage.proxy
        self._race = Race([executor.begin(send) for send in step.sends], step.fault)
        for attempt in self._race.attempts:
            attempt.reuses_fresh |= bool(attempt.action.fresh_args) and step.sends.count(attempt.send) > 1
        self._timeline = Timeline(executor, self._race)
        self._by_backend: dict[int, Runner] = {}
        self._runners = [self._cast(number) for number in range(len(step.sends))]
        self._running: Runner | None = None
        self._cancelled: set[Runner] = set()

    def run(self) -> None:
        self._executor.channel.release()
        self._executor.raced = True
        wired = self._proxy if any(isinstance(runner, WireRunner) for runner in self._runners) else None
        with wired.controlled(self) if wired else nullcontext():
            self._take_turns()
        if self._step.fault and self._executor.stage.wounded:
            self._executor.stage.dismiss()
        self._race.statements.extend(runner.statements for runner in self._runners)
        self._record.entries.append(self._race)
        self._executor.file(self._record, self._timeline.judge())

    def holds(self, connection: Connection) -> bool:
        piece = connection.next
        assert piece is not None and self._proxy is not None
        if (pinned := connection.pinned) is not None:
            connection.owner = pinned
        elif piece.text in self._proxy.background and not any(connection in r.used for r in self._wired()):
            connection.owner = _NOBODY
        elif connection.owner is None and isinstance(self._running, WireRunner):
            connection.owner = self._running.number
        if (runner := self._owner(connection)) is None:
            return False
        self._by_backend[connection.pid] = runner
        return piece.kind not in _TAKES_NO_TURN

    def mutes(self, connection: Connection) -> bool:
        """One actor runs at a time, so that a statement on a pooled connection can only be that one's."""
        runner = self._owner(connection)
        muted = runner is not None and (runner is not self._running or connection is runner.losing)
        if connection.idle and not muted:
            connection.owner = None
        return muted

    def _owner(self, connection: Connection) -> WireRunner | None:
        return next((r for r in self._wired() if r.number == connection.owner and not r.outcome), None)

    def _wired(self) -> list[WireRunner]:
        return [runner for runner in self._runners if isinstance(runner, WireRunner)]

    def _cast(self, number: int) -> Runner:
        attempt = self._race.attempts[number]
        if isinstance(driver := attempt.action.driver, SqlDriver):
            runner = SqlRunner(number, attempt, driver, self._executor.actor_channel(number))
            self._by_backend[runner.channel.pid] = runner
            return runner
        assert self._proxy is not None
        return WireRunner(number, attempt, self._executor.stage, self._proxy)

    def _take_turns(self) -> None:
        choices, schedule = self._race.choices, self._step.schedule
        last, streak = 0, 0
        while live := [runner for runner in self._runners if not runner.outcome]:
            able = tuple(r.number for r in live if not r.started or (not r.blockers and r.pending()))
            if not able or len(choices) > MAX_TURNS:
                self._wait_for_any(live, spinning=bool(able))
                continue
            chosen = schedule[len(choices)] if len(choices) < len(schedule) else last
            if chosen not in able:
                chosen = last if last in able else able[0]
            streak = streak + 1 if chosen == last else 0
            if streak > STREAK:
                chosen, streak = able[(able.index(chosen) + 1) % len(able)], 0
            choices.append((chosen, able))
            last = chosen
            self._turn(self._runners[chosen])
            self._wake_the_blocked()

    def _turn(self, runner: Runner) -> None:
        self._running = runner
        if not runner.started:
            runner.started = True
            self._timeline.started(runner.number)
            runner.start()
            self._follow(runner)
        if runner.outcome or (pending := runner.pending()) is None:
            return
        kind, text = pending
        fault = self._step.fault
        strikes = fault.kind if fault and (fault.actor, fault.at) == (runner.number, len(runner.statements)) else None
        runner.statements.append(kind)
        if strikes:
            runner.override = INTERRUPTED
        if strikes == "cut":
            self._say(runner, "[the connection is cut]")
            runner.cut()
        else:
            self._say(runner, text)
            if strikes:
                self._say(runner, "[the reply is lost]")
            runner.lose() if strikes else runner.go()
        self._follow(runner)
        if runner.blockers:
            self._race.blocked.add(len(self._race.choices) - 1)

    def _follow(self, runner: Runner) -> None:
        """Waits until `runner` wants another turn, has ended, or cannot go on."""
        self._running, was_blocked = runner, bool(runner.blockers)
        began = heard = monotonic()
        seconds = 0.0 if was_blocked else 0.0003
        runner.blockers, runner.stalled = set(), False
        while not (runner.outcome or (not runner.flying() and runner.pending())):
            if runner.listen(seconds):
                heard = monotonic()
            elif self._is_blocked(runner) or self._is_stalled(runner, monotonic() - heard):
                break
            else:
                seconds = min(0.02, seconds * 2 or 0.0003)
                if self._proxy and isinstance(runner, SqlRunner) and self._wired():
                    self._proxy.pump(0)
            if monotonic() - began > self._executor.suite.settings.timeout:
                self._give_up(runner, "")
        if was_blocked != bool(runner.blockers):
            self._say(runner, f"[waits for {self._names(runner.blockers)}]" if runner.blockers else "[goes on]")
        self._look(runner)
        self._running = None

    def _is_blocked(self, runner: Runner) -> bool:
        if runner in self._cancelled:
            return False
        for backend in runner.flying():
            answer = self._executor.channel.run((_BLOCKERS, [b"%d" % backend]))[0].get_value(0, 0)
            runner.blockers |= {self._by_backend[pid] for pid in json.loads(answer or b"[]") if pid in self._by_backend}
        return bool(runner.blockers)

    def _is_stalled(self, runner: Runner, silent: float) -> bool:
        stage = self._executor.stage
        others = any(other.started and not other.outcome for other in self._runners if other is not runner)
        if others and not runner.flying() and silent > (SHORT_PATIENCE if stage.stalls > 2 else PATIENCE):
            runner.stalled = True
            stage.stalls += 1
            self._timeline.stalled = True
        return runner.stalled

    def _look(self, runner: Runner) -> None:
        """Takes note of what `runner` has just done."""
        if runner.error:
            self._say(runner, f"[fails with {runner.error}]")
            self._cancelled.discard(runner)
        if runner.may_have_committed:
            self._timeline.observe(runner.number, {pid: r.number for pid, r in self._by_backend.items()})
        runner.error, runner.may_have_committed = "", False
        if runner.outcome:
            self._finish(runner, runner.outcome)

    def _finish(self, runner: Runner, outcome: Outcome) -> None:
        echo = outcome.disconnected and self._executor.stage.wounded
        runner.attempt.outcome = runner.override or (INTERRUPTED if echo else outcome)
        if isinstance(runner, WireRunner) and self._proxy:
            self._timeline.shared_pool |= any(connection.pinned is None for connection in runner.used)
            heir = next((other.number for other in self._runners if other.stalled), None)
            for connection in runner.connections():
                connection.owner = heir
                self._proxy.advance(connection)
        self._timeline.finished(runner.number)

    def _wake_the_blocked(self) -> None:
        moved = True
        while moved:
            moved = False
            for runner in [runner for runner in self._runners if runner.blockers]:
                self._follow(runner)
                moved |= not runner.blockers
            moved = moved or self._break_deadlock()

    def _break_deadlock(self) -> bool:
        """A longer cycle is left to the server, which can sometimes undo it by reordering its queues."""
        for runner in reversed(self._runners):
            if rival := next((other for other in runner.blockers if runner in other.blockers), None):
                whom = "a lock that it holds on another connection" if rival is runner else rival.attempt.action.short
                runner.override = Outcome(
                    "deadlock", detail=f"It waits for {whom}{', which waits for it' * (rival is not runner)}."
                )
                self._say(runner, "[deadlock]")
                self._cancelled.add(runner)
                self._executor.channel.run(*((_CANCEL, [b"%d" % backend]) for backend in runner.flying()))
                self._follow(runner)
                return True
        return False

    def _wait_for_any(self, live: list[Runner], *, spinning: bool) -> None:
        """No actor can take a turn, so only a time-out, the server or an actor's own process can change anything."""
        deadline = monotonic() + self._executor.suite.settings.timeout
        while not spinning and monotonic() < deadline:
            for runner in live:
                self._running = runner
                runner.listen(0.005)
                self._follow(runner)
                if runner.outcome or not (runner.blockers or runner.stalled):
                    self._wake_the_blocked()
                    return
        runner = live[0]
        waits = f"It waits for a lock of {self._names(runner.blockers)}" if runner.blockers else ""
        self._give_up(runner, f"It had sent {len(runner.statements)} statements" if spinning else waits)
        self._look(runner)

    def _give_up(self, runner: Runner, waits: str) -> None:
        if backends := runner.flying():
            self._executor.channel.run(*((_CANCEL, [b"%d" % backend]) for backend in backends))
        runner.blockers, runner.override = set(), None
        runner.outcome = runner.abandon(waits)

    def _names(self, runners: set[Runner]) -> str:
        return " and ".join(sorted(runner.attempt.action.short for runner in runners))

    def _say(self, runner: Runner, text: str) -> None:
        self._race.lines.append((runner.number, text))
