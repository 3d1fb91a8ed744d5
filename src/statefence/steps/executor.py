"""Runs steps on a scratch database and has each one judged. Tables, walks, races and replays all come through here."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from math import inf

from statefence.postgres import changelog
from statefence.postgres.bypass import Bypass
from statefence.postgres.catalog import Catalog, Connection, quote
from statefence.postgres.changelog import DRAIN, Change, Image
from statefence.postgres.channel import Channel, Query
from statefence.postgres.clock import Clock
from statefence.postgres.database import Database
from statefence.postgres.deferred import deferred_triggers
from statefence.postgres.reset import START, Reset, Snapshot
from statefence.steps import handles, oracle
from statefence.steps.action import Action
from statefence.steps.attempt import Attempt, Record, Situation
from statefence.steps.doubles import doubled
from statefence.steps.drivers.outcome import UNIQUE_VIOLATION
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.effect import Effect, absorb, restate
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.repeats import Repeats, finishes
from statefence.steps.stage import Stage
from statefence.steps.step import Fresh, Send, Unrunnable
from statefence.steps.system import System
from statefence.steps.watch import Watch
from statefence.steps.witness import Sight, Witness
from statefence.steps.world import Memento, World
from statefence.suite.errors import CannotRun, unknown
from statefence.suite.findings import Finding
from statefence.suite.load import Suite

MAX_SEED_ROWS = 100_000


@dataclass(frozen=True)
class Checkpoint:
    snapshot: Snapshot
    world: Memento
    repeats: Repeats
    reported: frozenset[Hashable]


class Executor:
    """Takes over `database`. With `races`, users' code reaches it through the proxy. `stack` undoes it all."""

    def __init__(self, suite: Suite, database: Database, stack: ExitStack, *, races: bool = False) -> None:
        self.suite, self.database, self._stack = suite, database, stack
        self.stage = Stage(suite, database, stack, races=races)
        self.stage.open()
        self._conn = conn = stack.enter_context(database.connect())
        catalog = Catalog.read(conn)
        _refuse_hidden_rows(conn)
        deferred = deferred_triggers(conn)
        self.stage.study(conn, deferred)
        with conn.transaction():
            self.system = system = System(suite, conn, catalog)
        changelog.install(conn, catalog, system.marks)
        self.channel = self._open_channel()
        self.bypass = Bypass(conn)
        self._janitor = self.bypass.dedicate(self._open_channel())
        self._janitor.run(changelog.KEEP)
        self.clock = Clock(catalog, suite.specs.values(), self.bypass)
        self._scans = {lifecycle: self._scan_query(lifecycle) for lifecycle in system.lifecycles.values()}
        self._derived = [lifecycle for lifecycle in self._scans if lifecycle.reads_other_rows]
        self.world = World({lifecycle: self._seed_rows(lifecycle) for lifecycle in self._scans})
        self.tables = Reset(conn, self._janitor, catalog, self.bypass)
        self.watch = Watch(system, conn, self.channel, self.world)
        self.witness = Witness(conn, self.channel, self.watch, system.actions.values(), deferred)
        self.steps = 0
        """How many events have been sent and judged."""
        self.repeats = Repeats()
        self.previous: Attempt | None = None
        """The event of the last step, if it had just one."""
        self.hears_answers = True
        """Whether what replays and retries do is compared with the specs' `[answers]`."""
        self.raced = False
        """Whether events have overlapped, or been interrupted, since the last reset."""
        self.deadline = inf
        """When the nightly run ends, by `time.monotonic`."""
        self.actor_channel = cache(lambda _number: self._open_channel())
        self._already_broken = self.watch.standing(row for each in self._scans for row in self.world.rows(each))
        self._reported_at_start = frozenset(self.watch.reported)

    @property
    def conn(self) -> Connection:
        """An ordinary connection, which sees every step that has run before it is asked for."""
        self.channel.release()
        return self._conn

    def _open_channel(self) -> Channel:
        conn = self.database.connect()
        self._stack.callback(conn.close)
        conn.execute("select set_config('statement_timeout', %s, false)", [f"{self.suite.settings.timeout * 1000:.0f}"])
        return Channel(conn)

    @contextmanager
    def sharing_time(self, waiter: Callable[[int], object]) -> Iterator[None]:
        """Inside, each wait for the server is left to `waiter`."""
        self.channel.waiter = self._janitor.waiter = waiter
        try:
            yield
        finally:
            self.channel.waiter = self._janitor.waiter = None

    def start(self) -> Record:
        """The rules that the starting rows already break."""
        record = Record("settle")
        self.raced = False
        mend = "Mend the rows that the migrations insert."
        self.file(
            record, (replace(f, message=f"Before any step: {f.message}", mend=mend) for f in self._already_broken)
        )
        return record

    def reset(self, *, thorough: bool = False) -> None:
        self.tables.note(self.drain())  # A machine may have written behind our back.
        self._go_back(START, thorough=thorough)
        self.world.reset()
        self.repeats, self.watch.reported = Repeats(), set(self._reported_at_start)

    def save(self) -> Checkpoint:
        self.channel.release()
        reported = frozenset(self.watch.reported)
        return Checkpoint(self.tables.save(), self.world.save(), self.repeats, reported)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Quicker than sending the steps again, though what code keeps outside the database does not follow."""
        self._go_back(checkpoint.snapshot)
        self.world.restore(checkpoint.world)
        self.repeats, self.watch.reported = checkpoint.repeats, set(checkpoint.reported)

    def send(self, send: Send, record: Record) -> Attempt:
        attempt = self.begin(send, alone=True)
        changes, invariants = self._perform(attempt)
        if changes:
            attempt.effect = self.absorb(changes)
        self.examine(attempt)
        findings = oracle.judge(attempt, attempt.situation, self.world, self.system)
        self.conclude(attempt)
        if changes:
            findings += self.watch.after(attempt.effect, attempt, invariants)
        record.entries.append(attempt)
        if findings:
            self.file(record, findings)
        return attempt

    def pass_time(self, record: Record) -> None:
        effect = self.lapse()
        record.entries.append(None)
        self.file(record, self.watch.after(Effect(effect.changes), None))

    def lapse(self, *, waits: bool = True) -> Effect:
        """Passes time, and judges nothing."""
        if tables := self.may_lapse():
            self.channel.release()
        distance, changes = self.clock.advance(self._janitor, tables, waits=waits)
        for kept in self.world.handles.values():
            for handle in kept:
                handles.age(handle, distance)
        self.repeats = self.repeats.interrupted()
        return self.absorb(changes)

    def may_lapse(self) -> list[int]:
        """The tables that passing time could change."""
        return [table for table in self.tables.filled() if self._has_times(table)]

    def _has_times(self, table: int) -> bool:
        columns = self.clock.columns.get(table, ())
        if not columns or table not in self.system.on_table:
            return bool(columns)
        rows = self.world.rows(self.system.on_table[table][0])
        return any(row.image[0][column] is not None and row.exists for column in columns for row in rows)

    def catch_up(self, record: Record) -> None:
        """Judges what was written outside any event, as far as it can be without one."""
        if changes := self.drain():
            effect, self.repeats, self.previous = self.absorb(changes), self.repeats.interrupted(), None
            self.file(record, [*oracle.edges(effect.moves.values(), None), *self.watch.after(effect, None)])

    def file(self, record: Record, findings: Iterable[Finding]) -> None:
        for finding in map(self.named, findings):
            (record.waived if self.suite.waiver_of(finding) else record.findings).append(finding)

    def named(self, finding: Finding) -> Finding:
        return replace(finding, rule=finding.rule.replace("walk/", "race/")) if self.raced else finding

    def action(self, send: Send) -> Action:
        if (action := self.system.actions.get(send.event)) is None:
            raise Unrunnable(unknown("event with a driver", send.event, self.system.actions))
        return action

    def begin(self, send: Send, *, alone: bool = False) -> Attempt:
        """Resolves the names in `send`, and looks at what it will find."""
        action, world = self.action(send), self.world
        row, handle = send.row and world.row(send.row), send.handle and world.handle(send.handle)
        if row and handle and handle.row is not row and handle.row.lifecycle is row.lifecycle:
            # A system that picks rows by chance may grant "lease 1" on another row than it did when the step was made.
            row = handle.row
            send = send._replace(row=row.ref)
        action.check_fit(send, row, handle)
        reused = bool(action.fresh_args) and any(type(v) is Fresh and v.number <= world.fresh for _, v in send.args)
        attempt = Attempt(send, action, row, handle, action.parameters(send, row, handle, world), reuses_fresh=reused)
        stale = handle is not None and not handle.current
        repeat = action.idempotent and self.repeats.include(attempt)
        when = (alone and self.witness.asks_on_the_way(action)) or self.witness.when(attempt)
        attempt.situation = Situation(row.state if row else None, when, stale, repeat)
        return attempt

    def examine(self, attempt: Attempt) -> None:
        """Works out what an event that has ended did."""
        self.steps += 1
        if attempt.effect.changes:
            attempt.wrote = attempt.effect.written() - self.system.journals
        outcome = attempt.outcome
        turned_away = outcome.status == "refused" or (outcome.status == "error" and outcome.code == UNIQUE_VIOLATION)
        if attempt.reuses_fresh and turned_away and not (attempt.wrote or attempt.action.idempotent):
            # Only an idempotent event promises to take a value twice that was meant to be new.
            attempt.outcome = replace(attempt.outcome, status="conflict")
        handles.find_own_rows(attempt, self.world)
        if attempt.wrote and attempt.action.idempotent:
            first = self.repeats.first_try(attempt)
            attempt.doubled = doubled(attempt, first, self.system.catalog)
            if first and finishes(attempt, first):
                attempt.situation = attempt.situation._replace(repeat=False)
        condition = attempt.action.condition
        if condition and condition.of == "new row":
            attempt.situation = attempt.situation._replace(when=self.witness.when(attempt))

    def conclude(self, attempt: Attempt) -> None:
        """Keeps what later steps need to know of a judged event."""
        attempt.applied = oracle.applied(attempt, attempt.situation)
        if attempt.returned or attempt.superseded:
            handles.update_handles(attempt, self.world, self.clock.columns)
        if attempt.wrote:
            self.repeats = self.repeats.after(attempt)

    def drain(self) -> list[Change]:
        return changelog.changes(self.channel.run(DRAIN)[0])

    def absorb(self, changes: list[Change]) -> Effect:
        self.tables.note(changes)
        effect = absorb(self.world, self.system.on_table, changes)
        for lifecycle in self._derived:
            restate(self.world, effect, lifecycle, self._scan(lifecycle))
        return effect

    def _go_back(self, snapshot: Snapshot, *, thorough: bool = False) -> None:
        self.previous, self.raced = None, False
        self.channel.release()
        self.tables.restore(snapshot, thorough=thorough)

    def _perform(self, attempt: Attempt) -> Sight:
        if isinstance(driver := attempt.action.driver, SqlDriver):
            return self.witness.run(driver, attempt)
        self.channel.release()
        attempt.outcome = self.stage.perform(attempt)
        sight = self.witness.look(attempt.action, expecting=attempt.outcome.status == "ok")
        if self.stage.wounded and attempt.outcome.status == "error" and not sight.changes:
            # The error may only be the echo of a fault that we injected earlier.
            attempt.outcome, sight = self.stage.perform(attempt), self.witness.look(attempt.action, expecting=False)
            if attempt.outcome.status == "error" and not sight.changes:
                self.stage.wounded = False
                self.stage.restart(self.system.actions.values())
                return self._perform(attempt)
        return sight

    def _scan_query(self, lifecycle: Lifecycle) -> Query:
        table, alias = lifecycle.table, quote(lifecycle.table.name)
        image = changelog.image(alias, self.system.marks[table.oid])
        return Query(f"select {image} from {table.sql} {alias} order by tableoid, ctid limit {MAX_SEED_ROWS + 1}")

    def _scan(self, lifecycle: Lifecycle) -> list[Image]:
        return changelog.values(self.channel.run((self._scans[lifecycle], None))[0])

    def _seed_rows(self, lifecycle: Lifecycle) -> list[Image]:
        if len(images := self._scan(lifecycle)) > MAX_SEED_ROWS:
            problem = (
                f"{lifecycle.table} starts with more than {MAX_SEED_ROWS:,} rows. Load the schema without its data."
            )
            raise lifecycle.spec.error(problem, "table")
        return images


def _refuse_hidden_rows(conn: Connection) -> None:
    hidden = "select oid::regclass::text from pg_class where relrowsecurity and row_security_active(oid) limit 1"
    for (table,) in conn.execute(hidden):
        raise CannotRun(
            f"Row security hides rows of {table} from this role, so no step could be judged. "
            "Use --postgres local, or a role with BYPASSRLS."
        )
