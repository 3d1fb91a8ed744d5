"""The `call` driver: a Python function, sync or async, whose parameters are filled by name."""

import importlib
import inspect
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from os.path import relpath
from pathlib import Path
from typing import Any
from uuid import UUID

from statefence.steps.drivers.outcome import Outcome, Refusals
from statefence.steps.drivers.parameters import Parameters, Signature
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.event import Event

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class CallDriver:
    def __init__(self, event: Event, signature: Signature, refusals: Refusals, root: Path, place: Place) -> None:
        self._picks, self._refusals, self._root, self._place = event.picks, refusals, root, place
        self._name = event.call or ""
        self.load()
        declared = inspect.signature(self._function).parameters
        self._named = [parameter for parameter in declared.values() if parameter.kind not in _VARIADIC]
        self._takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())
        self._uuids = {parameter.name: kind for parameter in self._named if (kind := _uuid_form(parameter))}
        self.takes_conn = "conn" in declared
        self.is_async = inspect.iscoroutinefunction(inspect.unwrap(self._function, stop=inspect.iscoroutinefunction))
        required = (parameter.name for parameter in self._named if parameter.default is parameter.empty)
        signature.plus({"conn": 0, "dsn": 0}).check(required, place)
        unfilled = [parameter.name for parameter in self._named if parameter.name not in signature.types]
        for name in event.args:
            if name not in declared and not self._takes_all and get_close_matches(name, unfilled, cutoff=0.8):
                raise SuiteError(place, unknown(f"parameter of {event.call}", name, unfilled))

    def load(self) -> None:
        self._function = _load(self._name, self._root, self._place)

    def bind(self, parameters: Parameters, dsn: str) -> Callable[[Any], Any]:
        """The call, still to be given its `conn`."""
        values = dict(parameters) if self._takes_all else {}
        for parameter in self._named:
            name = parameter.name
            if name in ("conn", "dsn"):
                values[name] = dsn
            elif parameter.default is parameter.empty or name in parameters or hasattr(parameters.source, name):
                values[name] = parameters.need(name, self._place)
        for name, kind in self._uuids.items():
            values[name] = _as(kind, values[name]) if name in values else inspect.Parameter.empty

        def call(conn: Any) -> Any:
            given = {name: value for name, value in values.items() if value is not inspect.Parameter.empty}
            if self.takes_conn:
                given["conn"] = conn
            positional = [given.pop(p.name) for p in self._named if p.kind is p.POSITIONAL_ONLY and p.name in given]
            return self._function(*positional, **given)

        return call

    def returned(self, value: Any) -> Outcome:
        if isinstance(value, Iterator):
            value = list(value)
        many = isinstance(value, list | set) or (type(value) is tuple and all(map(_is_record, value)))
        if value is False or (self._picks and (value is None or (many and not value))):
            return Outcome("refused", value=value)
        return Outcome("ok", list(value) if many else () if value is None or value is True else [value], value=value)

    def raised(self, error: BaseException) -> Outcome:
        summary = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        outcome = self._refusals.outcome(error, summary)
        if outcome.status != "error":
            return outcome
        return replace(outcome, detail=f"{outcome.detail}{located(error, self._root)}")


def located(error: BaseException, root: Path) -> str:
    """The last line of the user's own code that `error` came through."""
    return where(traceback.extract_tb(error.__traceback__), root)


def where(frames: traceback.StackSummary, root: Path) -> str:
    own = [f for f in frames if Path(f.filename).is_relative_to(root) and not _is_library(f.filename)]
    return f" (at {relpath(own[-1].filename, root)}:{own[-1].lineno})" if own else ""


def _is_library(filename: str) -> bool:
    return "site-packages" in filename or Path(filename).is_relative_to(Path(__file__).parents[2])


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping | tuple) or (hasattr(value, "__dict__") and not isinstance(value, str | int))


def _uuid_form(parameter: inspect.Parameter) -> type | None:
    """Code holds a uuid as text or as an object, and its annotation says which."""
    annotation = str(getattr(parameter.annotation, "__name__", parameter.annotation))
    return UUID if "UUID" in annotation else str if annotation in ("str", "str | None") else None


def _as(kind: type, value: Any) -> Any:
    if kind is str:
        return str(value) if isinstance(value, UUID) else value
    return UUID(value) if isinstance(value, str) and len(value) == 36 else value


def _load(name: str, root: Path, place: Place) -> Callable[..., Any]:
    module, _, path = name.partition(":")
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name and f"{module}.".startswith(f"{error.name}."):
            package = error.name.rpartition(".")[0]
            folders = getattr(importlib.import_module(package), "__path__", []) if package else [str(root)]
            names = [info.name for info in pkgutil.iter_modules(folders, f"{package}." if package else "")]
            names += [] if package else [child.name for child in root.iterdir() if child.is_dir()]
            raise SuiteError(place, unknown("module", error.name, names)) from None
        problem = f"Importing {module} raised {type(error).__name__}: {error}{located(error, root)}. Mend it."
        raise SuiteError(place, problem) from None
    for part in path.split("."):
        if not hasattr(found, part):
            names = [name for name, value in vars(found).items() if callable(value) and not name.startswith("_")]
            raise SuiteError(place, unknown(f"function of {module}", part, names))
        found = getattr(found, part)
    if not callable(found):
        raise SuiteError(place, f"{name} is not a function. Name one.")
    function: Callable[..., Any] = found
    return function
