"""What a crash, a replay and a retry did to a row in each state, and whether its spec expects that."""

from collections.abc import Iterator

from statefence.steps.attempt import Answer, Attempt, Race, Record
from statefence.steps.world import Row
from statefence.suite.findings import Finding
from statefence.suite.spec import Spec

_DID = {
    "nothing": "left nothing of it",
    "all": "left all of it",
    "part": "left part of it",
    "refused": "was refused",
    "harmless": "succeeded and changed nothing",
    "applies": "had an effect",
}


def answers(record: Record, previous: Attempt | None) -> Iterator[Answer]:
    """`record` is of a single event, and `previous` the event of the step before it."""
    [attempt], [entry] = record.attempts, record.entries
    if attempt.outcome.status == "fault" and isinstance(entry, Race) and entry.fault:
        more_to_write = entry.fault.kind == "cut" and entry.statements[0][entry.fault.at] != "read"
        left = "nothing" if not attempt.wrote else "part" if more_to_write else "all"
        for row in _rows(attempt):
            yield Answer(attempt.action.spec.name, _state(row, attempt), "crash", left)
    elif previous and previous.send == attempt.send and (previous.applied or previous.outcome.status == "fault"):
        question = "replay" if previous.applied else "retry"
        for row in _rows(previous) or _rows(attempt):
            elsewhere = attempt.action.kind == "picks" and row not in attempt.effect.moves
            effect = "applies" if attempt.wrote and not elsewhere else "harmless"
            answer = effect if attempt.outcome.status == "ok" else "refused"
            yield Answer(attempt.action.spec.name, _state(row, attempt), question, answer)


def unexpected(answer: Answer, spec: Spec, event: str) -> Iterator[Finding]:
    expected = getattr(spec.answers.get(answer.state), answer.question, None)
    if expected is not None and answer.answer not in expected:
        yield Finding(
            rule="walk/unexpected-answer",
            lifecycle=spec.name,
            event=event,
            place=spec.place("answers", answer.state, answer.question),
            message=f"A {answer.question} of {event} on a {answer.state} {spec.name} {_DID[answer.answer]}; "
            f"the spec expects {' or '.join(map(repr, expected))}.",
            mend=f"Mend the code, or add {answer.answer!r} to the expected answers.",
        )


def _rows(attempt: Attempt) -> list[Row]:
    touched = [row for row in attempt.effect.moves if row.lifecycle is attempt.action.lifecycle]
    return [attempt.row] if attempt.row else [move.row for move in attempt.own] or touched


def _state(row: Row, attempt: Attempt) -> str:
    move = attempt.effect.moves.get(row)
    return move.start if move else row.state
