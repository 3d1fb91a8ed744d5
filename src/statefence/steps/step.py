"""Steps: everything that moves a row is a list of these, with logical names in place of keys."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal, NamedTuple
from uuid import UUID


class Ref(NamedTuple):
    """A row or a handle, by its order of creation: `job 1`, `lease 2`."""

    kind: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


@dataclass(frozen=True, slots=True)
class Fresh:
    """A value that is new where it first appears, and the same in every run."""

    kind: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"

    @property
    def value(self) -> str | int:
        if self.kind == "uuid":
            return str(UUID(bytes=sha256(str(self).encode()).digest()[:16], version=4))
        # Above the keys that seed rows tend to have, and still a smallint.
        return 10_000 + self.number if self.kind == "int" else f"f{self.number}"


@dataclass(frozen=True, slots=True)
class Nested:
    """A list or a table, kept as JSON so that steps can be hashed and a driver cannot alter it."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def value(self) -> Any:
        return json.loads(self.text)


def argument(value: Any) -> Any:
    """A literal in the form that a step holds it."""
    return Nested(json.dumps(value, default=str, ensure_ascii=False)) if isinstance(value, list | dict) else value


class Send(NamedTuple):
    """One event, as `spec.event`. An argument is a literal, a `Ref` to a row, `Fresh` or `Nested`."""

    event: str
    row: Ref | None = None
    handle: Ref | None = None
    args: tuple[tuple[str, Any], ...] = ()

    @property
    def rows(self) -> list[Ref]:
        """Those that it names, itself or in an argument."""
        return [ref for ref in (self.row, *(value for _, value in self.args)) if type(ref) is Ref]


def renamed(send: Send, name: Callable[[Ref], Ref]) -> Send:
    """`send` with another name for each row and handle."""
    args = tuple((key, name(value) if type(value) is Ref else value) for key, value in send.args)
    return Send(send.event, send.row and name(send.row), send.handle and name(send.handle), args)


class Fault(NamedTuple):
    """`cut` drops an actor's connection before its statement number `at`; `lose` does so before the reply to it."""

    kind: Literal["cut", "lose"]
    actor: int
    at: int


class Overlap(NamedTuple):
    """Events that run at once, a statement at a time. `schedule` says which of them goes next.

    Where it names one that cannot, or has run out, the one that went last goes on, or else the first that can.
    """

    sends: tuple[Send, ...]
    schedule: tuple[int, ...] = ()
    fault: Fault | None = None
    time: int | None = None
    """Time passes after so many turns, unless an event has locked a row with a clock."""


Interlude = Literal["time", "settle", "recover"]
"""Time passes; pending deliveries are drained; faults stop, and every open row must be able to end."""

Step = Send | Overlap | Interlude


class Unrunnable(Exception):
    """A step names an event, a row or a handle that is not there."""


def sends(step: Step) -> tuple[Send, ...]:
    if isinstance(step, Send):
        return (step,)
    return step.sends if isinstance(step, Overlap) else ()
