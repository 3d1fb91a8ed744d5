"""Who takes the next turn of an overlap."""

from collections import Counter
from collections.abc import Sequence

from statefence.steps.runners import Pending, Runner

REPEATS, LOOKALIKES = 2, 40
"""How often in a row an actor may send one statement, with the same values or with any, before it counts as polling."""


class Turns:
    """An actor that polls gives way, since it may be waiting for what another holds."""

    def __init__(self, schedule: Sequence[int], choices: list[tuple[int, tuple[int, ...]]]) -> None:
        self._schedule, self._choices = schedule, choices
        self._last = 0
        self._sent = Counter[object]()

    def choose(self, ready: Sequence[Runner]) -> Runner:
        by_number = {runner.number: runner for runner in ready}
        last, turn = self._last, len(self._choices)
        default = last if last in by_number else ready[0].number
        if last in by_number and len(ready) > 1 and self._polls(by_number[last].pending()):
            del by_number[last]
            default = next((number for number in by_number if number > last), min(by_number))
        wanted = self._schedule[turn] if turn < len(self._schedule) else default
        self._last = wanted if wanted in by_number else default
        if self._last != last:
            self._sent.clear()
        self._choices.append((self._last, tuple(by_number)))
        return by_number[self._last]

    def note(self, sent: Pending) -> None:
        if sent.kind != "commit":
            self._sent[sent] += 1
            self._sent[sent.text] += 1

    def _polls(self, pending: Pending | None) -> bool:
        return pending is not None and (self._sent[pending] >= REPEATS or self._sent[pending.text] >= LOOKALIKES)
