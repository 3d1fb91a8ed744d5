"""Runs any kind of step."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from statefence.steps.answers import answers, unexpected
from statefence.steps.attempt import Record
from statefence.steps.executor import Executor
from statefence.steps.overlap import Scheduler
from statefence.steps.progress import Recovery
from statefence.steps.settle import settle
from statefence.steps.step import Overlap, Send, Step, Unrunnable, sends


class Player(Protocol):
    def __call__(self, *, thorough: bool = False) -> Callable[[Step], Record]:
        """Resets the database, and returns what runs a step."""


def run_step(executor: Executor, step: Step) -> Record:
    record, known = Record(step), len(executor.world.born)
    if isinstance(step, Send):
        executor.send(step, record)
    elif isinstance(step, Overlap):
        Scheduler(executor, step, record).run()
    elif step == "time":
        executor.pass_time(record)
    elif step == "settle":
        settle(executor, record)
    else:
        Recovery(executor, record).run()
    if isinstance(step, Send | Overlap):
        as_run = tuple(attempt.send for attempt in record.attempts)
        record.step = step = as_run[0] if isinstance(step, Send) else step._replace(sends=as_run)
    previous, executor.previous = executor.previous, None
    if len(sent := sends(step)) == 1:
        [executor.previous] = [attempt] = record.attempts
        if executor.hears_answers and (attempt.outcome.status == "fault" or (previous and previous.send == sent[0])):
            record.answers = list(answers(record, previous))
            for answer in record.answers:
                executor.file(record, unexpected(answer, attempt.action.spec, attempt.action.short))
    record.born = executor.world.born[known:]
    return record


def start_playing(executor: Executor, *, thorough: bool = False) -> Callable[[Step], Record]:
    executor.reset(thorough=thorough)
    return partial(run_step, executor)


def play(player: Player, steps: Iterable[Step], *, thorough: bool = False) -> list[Record]:
    """Runs `steps` from the starting rows, up to the first that breaks a rule which no waiver covers."""
    run, history = player(thorough=thorough), []
    for number, step in enumerate(steps, 1):
        try:
            history.append(run(step))
        except Unrunnable as error:
            raise Unrunnable(f"Step {number} cannot be run: {str(error).rstrip('.')}") from None
        if history[-1].findings:
            break
    return history
