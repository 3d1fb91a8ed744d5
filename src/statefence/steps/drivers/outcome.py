"""What an event reported, and which errors count as a refusal."""

import pkgutil
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from statefence.suite.errors import Place, SuiteError

DEADLOCK, SERIALIZATION_FAILURE, UNIQUE_VIOLATION = "40P01", "40001", "23505"
CONTENTION = (SERIALIZATION_FAILURE, "55P03")
"""The second is a lock that was not available."""
OPTIMISTIC = ("StaleDataError", "RecordModifiedError", "ConcurrentTransition")
"""How SQLAlchemy, django-concurrency and django-fsm say that a row has changed since it was read."""
_DISCONNECTED = ("OperationalError", "InterfaceError", "ConnectionError", "PendingRollbackError")
_SQLSTATE = re.compile(r"[0-9A-Z]{5}|[0-9][0-9A-Z]")

Status = Literal["ok", "refused", "conflict", "error", "deadlock", "hung", "fault"]
"""`conflict` is a refusal that another event caused, and `fault` the result of one that we injected."""


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    returned: Sequence[Any] = ()
    """The rows, mappings or objects that it returned."""
    detail: str = ""
    rolled_back: bool = False
    """It is certain to have changed nothing."""
    disconnected: bool = False
    """It failed for want of a connection."""
    value: Any = None
    """What a function returned, as it was."""

    @property
    def code(self) -> str:
        """The SQLSTATE, exception class or HTTP status with which `detail` starts."""
        return self.detail.removeprefix("HTTP ").partition(" ")[0].rstrip(":")


class Refusals:
    """An event's `refusals`."""

    def __init__(self, names: Sequence[str | int], place: Place) -> None:
        texts = [str(name) for name in names]
        self._texts = frozenset(texts)
        self._sqlstates = tuple(text for text in texts if _SQLSTATE.fullmatch(text))
        self._classes = {_full_name(_exception_class(text, place)) for text in texts if re.search(r"[.:]", text)}

    def has_status(self, status: int) -> bool:
        return str(status) in self._texts

    def outcome(self, error: BaseException, detail: str, *, rolled_back: bool = False) -> Outcome:
        causes = list(_causes(error))
        sqlstates = [state for cause in causes if (state := _sqlstate(cause))]
        names = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
        status: Status = "error"
        if DEADLOCK in sqlstates:
            status = "deadlock"
        elif SERIALIZATION_FAILURE in sqlstates:
            status = "conflict"
        elif (
            any(state.startswith(self._sqlstates) for state in sqlstates)
            or any(_full_name(kind) in self._classes for cause in causes for kind in type(cause).__mro__)
            or not names.isdisjoint(self._texts)
        ):
            status = "refused"
        disconnected = all(state.startswith("08") for state in sqlstates) and not names.isdisjoint(_DISCONNECTED)
        return Outcome(status, (), f"{sqlstates[0]} {detail}" if sqlstates else detail, rolled_back, disconnected)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _full_name(kind: type) -> tuple[str, str]:
    """A class that has been imported again is another object."""
    return kind.__module__, kind.__qualname__


def _sqlstate(error: BaseException) -> str | None:
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    return state if isinstance(state, str) else None


def _exception_class(name: str, place: Place) -> type[BaseException]:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SuiteError(place, f"Cannot find the exception class '{name}': {error}. Mend its name.") from None
    if not (isinstance(found, type) and issubclass(found, BaseException)):
        raise SuiteError(place, f"'{name}' is not an exception class. Name one.")
    return found
