"""Gives an actor its own import of the suite's code, as a process of its own would have."""

import sys
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from types import ModuleType

from statefence.steps.drivers.call import CallDriver
from statefence.steps.imports import forget, importing_from

_CLIENTS = ("psycopg", "psycopg2", "asyncpg", "pg8000", "sqlalchemy")
_FOR_ONE_CALLER = ("Connection", "AsyncConnection", "connection", "Session", "AsyncSession")


class Copy:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules: dict[str, ModuleType] = {}
        self._drivers: dict[CallDriver, CallDriver] = {}

    def of(self, driver: CallDriver) -> CallDriver:
        if driver not in self._drivers:
            own = copy(driver)
            with importing_from(self._root):
                sys.modules.update(self._modules)
                own.load()
                self._modules = forget(self._root)
            self._drivers[driver] = own
        return self._drivers[driver]


def keeps_a_connection(root: Path) -> bool:
    """Whether the suite's code has a bare connection at module level. Two events at once cannot share one."""
    sys.modules.update(modules := forget(root))
    return any(
        kind.__name__ in _FOR_ONE_CALLER and kind.__module__.partition(".")[0] in _CLIENTS
        for value in _globals(modules)
        for kind in type(value).__mro__
    )


def _globals(modules: dict[str, ModuleType]) -> Iterator[object]:
    """With the attributes of the suite's own classes and of their instances."""
    for module in modules.values():
        for value in list(vars(module).values()):
            yield value
            if (value if issubclass(type(value), type) else type(value)).__module__ in modules:
                yield from list(getattr(value, "__dict__", {}).values())
