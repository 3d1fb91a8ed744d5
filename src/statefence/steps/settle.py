"""Drains the events that deliver durable work, and judges the rules that hold only after that."""

from dataclasses import replace

from statefence.steps.attempt import Record
from statefence.steps.executor import Executor
from statefence.steps.options import allowed_sends
from statefence.suite.findings import Finding

SPARE_ROUNDS = 30


def settle(executor: Executor, record: Record) -> None:
    world, watch = executor.world, executor.watch

    def broken(event: str) -> list[Finding]:
        return watch.standing((row for rows in world.in_play.values() for row in rows), event)

    for event in watch.deliveries(executor.tables.touched()):
        _drain(executor, event, record)
        reported = set(watch.reported)
        if not record.findings and broken(event):
            # A delivery that has backed off is still to come.
            watch.reported = reported
            executor.pass_time(record)
            _drain(executor, event, record)
            executor.file(record, (replace(finding, event=event.rpartition(".")[2]) for finding in broken(event)))
        if record.findings:
            return
    if any(link.spec.when for link in executor.system.links):
        executor.file(record, watch.orphans(row for rows in world.in_play.values() for row in rows))


def _drain(executor: Executor, event: str, record: Record) -> None:
    action = executor.system.actions[event]
    for _ in range(SPARE_ROUNDS + 4 * len(executor.world.born)):
        changed = False
        for send in allowed_sends(action, None, executor.world):
            changed |= executor.send(send, record).changed
            if record.findings:
                return
        if not changed:
            return
