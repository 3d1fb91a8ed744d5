"""Runs any kind of step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from statefence.steps.answers import answers, unexpected
from statefence.steps.attempt import Record
from statefence.steps.executor import Executor
from statefence.steps.overlap import Scheduler
from statefence.steps.progress import Recovery
from statefence.steps.settle import settle
from statefence.steps.step import Overlap, Send, Step, Unrunnable


class Player(Protocol):
    def __call__(self, *, thorough: bool = False) -> Callable[[Step], Record]:
        """Resets the database, and returns what runs a step."""


def run_step(executor: Executor, step: Step) -> Record:
    record, known = Record(step), len(executor.world.born)
    only = None
    if isinstance(step, Send):
        only = executor.send(step, record)
        record.step = only.send
    elif isinstance(step, Overlap):
        Scheduler(executor, step, record).run()
        record.step = step._replace(sends=tuple(attempt.send for attempt in record.attempts))
        only = record.attempts[0] if len(step.sends) == 1 else None
    elif step == "time":
        executor.pass_time(record)
    elif step == "settle":
        settle(executor, record)
    else:
        Recovery(executor, record).run()
    previous, executor.previous = executor.previous, only
    if (
        only
        and executor.hears_answers
        and (only.outcome.status == "fault" or (previous and previous.send == only.send))
    ):
        record.answers = list(answers(record, previous))
        for answer in record.answers:
            executor.file(record, unexpected(answer, only.action.spec, only.action.short))
    record.born = executor.world.born[known:]
    return record


def start_playing(executor: Executor, *, thorough: bool = False) -> Callable[[Step], Record]:
    executor.reset(thorough=thorough)
    return partial(run_step, executor)


def play(player: Player, steps: Sequence[Step], *, thorough: bool = False) -> list[Record]:
    """Runs `steps` from the starting rows, up to the first that breaks a rule which no waiver covers."""
    run, history = player(thorough=thorough), []
    for number, step in enumerate(steps, 1):
        try:
            history.append(run(step))
            for attempt in () if history[-1].findings else history[-1].attempts:
                if not attempt.resolved:
                    raise Unrunnable(f"{attempt.send.event} names a row that does not exist at this point")
        except Unrunnable as error:
            raise Unrunnable(f"Step {number} cannot be run: {str(error).rstrip('.')}") from None
        if history[-1].findings:
            break
        if history[-1].premature:
            return play(player, steps, thorough=thorough)
    return history
