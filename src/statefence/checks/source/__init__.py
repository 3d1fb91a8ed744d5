"""The `source` phase: holds the Python code that a suite names to its specs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from statefence.checks.source.agreement import check_agreement, match_specs
from statefence.checks.source.callers import check_callers
from statefence.checks.source.exceptions import check_setters
from statefence.checks.source.graphs import read_contracts
from statefence.checks.source.program import Program
from statefence.suite.findings import Note, Result
from statefence.suite.load import Suite


def check_source(suite: Suite) -> Iterator[Result]:
    if suite.settings.source.paths:
        with _without_collector():
            results = list(_check(suite))
        yield from results


@contextmanager
def _without_collector() -> Iterator[None]:
    """Syntax trees are millions of objects that all stay in use. Searching them for garbage doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check(suite: Suite) -> Iterator[Result]:
    program = Program(suite)
    contracts, remarks = read_contracts(program, suite)
    specs = match_specs(contracts, program, suite)
    yield from remarks
    yield from check_agreement(specs)
    yield from check_setters(specs, program, suite)
    yield from check_callers(program, suite)
    found = sum(contract.edges is not None for contract in contracts)
    yield Note(f"Python files read: {len(program.modules)}. Enums with a transition contract: {found}.")
    described = {spec.name for matched in specs.values() for spec in matched}
    if alone := [name for name in suite.specs if name not in described]:
        yield Note(f"Specs with no such enum: {', '.join(alone)}.")
