"""Waits for one actor of an overlap, and tells why it does not go on: a lock, another actor, or a deadlock."""

from collections.abc import Sequence
from time import monotonic

from statefence.steps.locks import Locks
from statefence.steps.owners import Owners
from statefence.steps.runners import Runner, WireRunner
from statefence.steps.stage import Stage

FIRST_LOOK, LONGEST_LOOK = 0.0003, 0.02
"""The seconds between looks at a statement that has not come back."""
PATIENCE, SHORT_PATIENCE, STALLS_TO_LEARN = 0.5, 0.01, 2
"""How long code may lie idle before it is taken to be waiting for another actor; less once that has been seen."""
ADOPTION = 0.1
"""How long it may lie idle before a statement that looked like a poller's is taken to be its own."""
AT_REST = 0.003
BUSY_AT_MOST = 2.0
"""After this long, a thread that is still computing is probably not the actor's."""


class Waits:
    def __init__(self, runners: Sequence[Runner], owners: Owners, locks: Locks, stage: Stage, timeout: float) -> None:
        self._runners, self._owners, self._locks, self._stage = runners, owners, locks, stage
        self.timeout = timeout
        self._ended = 0

    def follow(self, runner: Runner) -> bool:
        """Returns once `runner` wants another turn, has ended, or waits for another. False if it takes too long."""
        owners = self._owners
        owners.running = runner
        seconds, runner.blockers = 0.0 if runner.blockers else FIRST_LOOK, set()
        if isinstance(runner, WireRunner):
            runner.awaited = any(other is not runner for other in owners.stalled)
        self._began = self._heard = self._active = looked = monotonic()
        while not self._has_paused(runner):
            heard, now = runner.listen(seconds), monotonic()
            if now - self._began > self.timeout and not runner.outcome:
                return False
            if heard:
                self._heard = self._active = looked = now
                runner.blockers = set()
            elif now - looked >= seconds:
                if self._is_blocked(runner):
                    break
                if self._is_stalled(runner):
                    return True
                seconds, looked = min(LONGEST_LOOK, seconds * 2 or FIRST_LOOK), now
                if owners.wired and self._stage.proxy and not isinstance(runner, WireRunner):
                    self._stage.proxy.pump(0)
        if isinstance(runner, WireRunner) and runner in owners.stalled:
            owners.stalled.remove(runner)
        return True

    def to_revisit(self) -> list[Runner]:
        """Those that the last turn may have let go on."""
        ended = sum(runner.outcome is not None for runner in self._runners)
        vacated, self._ended = ended > self._ended, ended
        stalled = [runner for runner in self._owners.stalled if vacated or runner.has_news()]
        return [*stalled, *(runner for runner in self._runners if runner.blockers)]

    def deadlock(self) -> list[Runner]:
        """Actors of which each waits for the next, and the last for the first."""
        stuck = [runner for runner in reversed(self._runners) if runner.blockers and not runner.pending()]
        paths = [[runner] for runner in stuck]
        for path in paths:
            if path[0] in path[-1].blockers:
                queued = len(path) > 2 and self._locks.may_be_reordered(pid for each in path for pid in each.flying())
                return [] if queued else path
            paths += [[*path, other] for other in stuck if other in path[-1].blockers and other not in path]
        return []

    def cancel(self, runner: Runner) -> None:
        """Cancels the statements of `runner`, and waits until the server has done so."""
        self._owners.running, deadline = runner, monotonic() + PATIENCE
        self._locks.cancel(backends := runner.flying())
        while not runner.listen(LONGEST_LOOK) and runner.flying() == backends and monotonic() < deadline:
            pass

    def _has_paused(self, runner: Runner) -> bool:
        if runner.outcome:
            return True
        if runner.flying() or not runner.pending():
            return False
        if not isinstance(runner, WireRunner):
            return True
        contested = runner.awaited and self._owners.is_contested(runner) and runner is not self._owners.stalled[0]
        if (contested or runner.parallel) and not self._is_idle(SHORT_PATIENCE if contested else AT_REST):
            return False
        self._owners.unsure |= contested
        return True

    def _is_blocked(self, runner: Runner) -> bool:
        """The server is asked at once only where another actor could be in the way."""
        backends, known = runner.flying(), self._owners.by_backend
        wired = runner if isinstance(runner, WireRunner) else None
        if not backends or not (self._has_company(runner) or monotonic() - self._heard > LONGEST_LOOK):
            return False
        holders = [self._locks.holders(backend, known) for backend in backends]
        blockers = {known[pid] for each in holders for pid in each}
        if not all(holders):
            return False
        # With two connections, it may be about to send on the one what would free the other.
        if wired and runner in blockers and not runner.pending() and not self._is_idle(PATIENCE):
            return False
        if wired and wired.parallel and not self._is_idle(AT_REST):
            return False
        runner.blockers = blockers
        return True

    def _is_stalled(self, runner: Runner) -> bool:
        stage, owners = self._stage, self._owners
        if not isinstance(runner, WireRunner) or runner.answer or runner.flying() or runner.pending():
            return False
        aside = owners.aside()
        if aside and self._is_idle(ADOPTION):
            owners.adopt(runner, aside)
            self._active = monotonic()
            return False
        learned = stage.stalls >= STALLS_TO_LEARN or runner in owners.stalled
        if aside or not self._has_company(runner) or not self._is_idle(SHORT_PATIENCE if learned else PATIENCE):
            return False
        if runner not in owners.stalled:
            owners.stalled.append(runner)
            stage.stalls += 1
        return True

    def _has_company(self, runner: Runner) -> bool:
        return any(other.started and not other.outcome for other in self._runners if other is not runner)

    def _is_idle(self, seconds: float) -> bool:
        """Time in which the code had work to do is not counted, so a busy machine changes no schedule."""
        now = monotonic()
        if AT_REST <= now - self._heard < BUSY_AT_MOST and self._stage.is_busy():
            self._active = now
        return now - self._active >= seconds
