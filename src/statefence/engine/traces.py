"""The traces that a suite keeps, and the `replay` command."""

from collections.abc import Iterator, Sequence
from os.path import relpath
from pathlib import Path

from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.session import Unit
from statefence.engine.setup import Setup
from statefence.postgres.cleanup import cleanup
from statefence.steps.trace import Trace
from statefence.suite.findings import Note
from statefence.suite.load import Suite
from statefence.suite.settings import settings_in

Traces = tuple[tuple[str, Trace], ...]


def read_traces(suite: Suite, paths: Sequence[Path]) -> Traces:
    return tuple((relpath(path, suite.root), Trace.read(path, suite.root)) for path in paths)


def kept_traces(suite: Suite) -> Traces:
    return read_traces(suite, sorted((suite.root / "traces").rglob("[!.]*.json")))


def replay(suite: Suite, paths: Sequence[Path]) -> Iterator[Event]:
    def plan() -> Plan:
        traces = read_traces(suite, paths)
        with cleanup() as stack:
            setup = Setup(suite, stack, races=any(trace.overlaps for _, trace in traces), quiet=False)
            yield Note(setup.server.description)
            yield Phase("replay", setup.explorers.results(Unit("replay", "", 0, traces)))

    return Run("replay", suite).events(plan())


def suite_of(trace: Path) -> Path | None:
    """The suite that a trace lies in, so that a printed command works from wherever it was printed."""
    return next((folder for folder in trace.resolve().parents if settings_in(folder)), None)
