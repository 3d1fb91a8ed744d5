"""What a team would write in place of statefence: a Hypothesis machine for one schema, by hand, and tuned.

It sends the suite's own SQL and makes the same checks. It uses a Unix socket, prepared statements, no transaction
around a lone statement, one query for all that it looks at after a step, and DELETE to reset.
"""

import time
from contextlib import nullcontext

import psycopg
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, multiple, rule, run_state_machine_as_test
from suites import pyformat

ENDED = ("done", "cancelled")
JOB = "select json_agg(json_build_array('job', id, state, leased_until is null, stop_reason, null)) from job"
STEP = "select json_agg(json_build_array('step', id, state, null, stop_reason, job_id)) from step"
PERMIT = "select json_agg(json_build_array('permit', id, state, granted_at is null, null, null)) from permit"


class TimeIsUp(BaseException):
    pass


class Jobs(RuleBasedStateMachine):
    jobs, steps, leases = Bundle("jobs"), Bundle("steps"), Bundle("leases")

    def __init__(self, peer):
        super().__init__()
        if time.perf_counter() > peer.deadline:
            raise TimeIsUp
        self.peer, self.rows, self.current = peer, {}, {}
        peer.conn.execute(peer.reset, prepare=True)

    def send(self, event, **values):
        """The rows that the event returned, or None if it was refused; and the moves that it made."""
        self.peer.steps += 1
        conn, (first, *rest) = self.peer.conn, self.peer.sql[event]
        try:
            with conn.transaction() if rest else nullcontext():
                matched = (cursor := conn.execute(first, values, prepare=True)).rowcount
                if rest and matched:
                    cursor = conn.execute(rest[0], values, prepare=True)
            returned = None if not matched else cursor.fetchall() if cursor.description else []
        except psycopg.errors.UniqueViolation:
            assert event == "claim"
            returned = None
        moves = self.look()
        assert returned is not None or not moves
        return returned, moves

    def look(self):
        broken, *tables = self.peer.conn.execute(self.peer.look, prepare=True).fetchone()
        assert not broken
        old, self.rows = self.rows, {(row[0], row[1]): row[2:] for table in tables for row in table or ()}
        assert old.keys() <= self.rows.keys()
        moves = {}
        for key, (state, unset, reason, parent) in self.rows.items():
            before = old[key][0] if key in old else None
            if before != state:
                moves[key] = (before, state)
            if key[0] == "job":
                assert unset == (state != "running") and (reason is not None) == (state in ENDED)
            elif key[0] == "step":
                job = self.rows["job", parent]
                assert not (state == "open" and job[0] in ENDED)
                assert state != "withheld" or reason == job[2]
            else:
                assert state == "closed" or unset == (state == "waiting")
        return moves

    def state(self, table, id):
        return self.rows[table, id][0]

    def ends(self, event, allowed, end, **values):
        job, before = ("job", values["id"]), self.state("job", values["id"])
        closed = {key: ("open", "withheld") for key, row in self.rows.items() if row[0] == "open" and row[3] == job[1]}
        returned, moves = self.send(event, **values)
        assert (returned is not None) == allowed
        assert moves == ({job: (before, end), **closed} if allowed else {})

    @rule(target=jobs, lane=st.sampled_from("ab"))
    def enqueue(self, lane):
        [(id,)], moves = self.send("enqueue", lane=lane)
        assert moves == {("job", id): (None, "queued")}
        return id

    @rule(target=leases)
    def claim(self):
        returned, moves = self.send("claim")
        assert moves == {("job", id): ("queued", "running") for id, _ in returned or ()}
        leases = [(id, epoch, object()) for id, epoch in returned or ()]
        self.current |= {lease[0]: lease for lease in leases}
        return multiple(*leases)

    @rule()
    def time_passes(self):
        lapse = "update job set leased_until = leased_until - interval '1 day' where leased_until is not null"
        self.peer.conn.execute(lapse, prepare=True)

    @rule()
    def reap(self):
        for (table, id), move in self.send("reap")[1].items():
            assert (table, move) == ("job", ("running", "queued"))
            del self.current[id]

    @rule(lease=leases)
    def finish(self, lease):
        id, epoch, _ = lease
        allowed = self.current.get(id) is lease and self.state("job", id) == "running"
        self.ends("finish", allowed, "done", id=id, epoch=epoch)

    @rule(id=jobs, reason=st.sampled_from(["by-admin", "replaced"]))
    def cancel(self, id, reason):
        self.ends("cancel", self.state("job", id) not in ENDED, "cancelled", id=id, reason=reason)

    @rule(target=steps, job_id=jobs)
    def add(self, job_id):
        returned, moves = self.send("add", job_id=job_id)
        assert moves == {("step", id): (None, "open") for (id,) in returned or ()}
        return multiple(*(id for (id,) in returned or ()))

    @rule(id=steps)
    def measure(self, id):
        allowed = self.state("step", id) == "open"
        returned, moves = self.send("measure", id=id)
        assert (returned is not None, moves) == (allowed, {("step", id): ("open", "measured")} if allowed else {})


class JobsAndPermits(Jobs):
    permits = Bundle("permits")

    @rule(target=permits)
    def request(self):
        [(id,)], moves = self.send("request")
        assert moves == {("permit", id): (None, "waiting")}
        return id

    @rule()
    def grant(self):
        assert all((key[0], move) == ("permit", ("waiting", "active")) for key, move in self.send("grant")[1].items())

    @rule(id=permits)
    def release(self, id):
        allowed = self.state("permit", id) == "active"
        returned, moves = self.send("release", id=id)
        assert (returned is not None, moves) == (allowed, {("permit", id): ("active", "closed")} if allowed else {})


class Peer:
    def __init__(self, suite, conn):
        self.conn, self.steps, self.deadline, self.error = conn, 0, 0, None
        self.permits = "permit" in suite.specs
        events = (item for spec in suite.specs.values() for item in spec.events.items())
        self.sql = {name: [pyformat(statement) for statement in event.sql] for name, event in events}
        broken = " or ".join(f"exists ({invariant.query})" for invariant in suite.invariants)
        self.look = f"select {broken}, ({JOB}), ({STEP})" + f", ({PERMIT})" * self.permits
        self.reset = "with s as (delete from step)" + ", p as (delete from permit)" * self.permits + " delete from job"

    def run(self, number, seconds):
        """The seconds until it found a bug, or None if its time ran out. Nothing is shrunk."""
        began, machine = time.perf_counter(), JobsAndPermits if self.permits else Jobs
        self.deadline = began + seconds
        chosen = settings(
            max_examples=10**9,
            stateful_step_count=50,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        try:
            run_state_machine_as_test(seed(number)(lambda: machine(self)), settings=chosen)
        except (Exception, TimeIsUp) as error:
            self.error = error
        return None if (now := time.perf_counter()) > self.deadline else now - began
