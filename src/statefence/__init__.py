"""Finds out whether the status columns in a PostgreSQL database behave as their owners believe."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from statefence.engine.check import check as check
    from statefence.suite.errors import CannotRun as CannotRun
    from statefence.suite.load import load_suite as load_suite
    from statefence.walk.extension import StepResult as StepResult
    from statefence.walk.extension import Walk as Walk

_HOMES = {
    "check": "engine.check",
    "CannotRun": "suite.errors",
    "load_suite": "suite.load",
    "StepResult": "walk.extension",
    "Walk": "walk.extension",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, since pytest loads this package in every project that has it installed."""
    if name not in _HOMES:
        raise AttributeError(f"module 'statefence' has no attribute {name!r}")
    return getattr(import_module(f"statefence.{_HOMES[name]}"), name)
