"""The `source` phase: holds the Python code that a suite names to its specs."""

from collections.abc import Iterator

from statefence.checks.source.agreement import check_agreement, match_specs
from statefence.checks.source.callers import check_callers
from statefence.checks.source.exceptions import check_setters
from statefence.checks.source.graphs import read_contracts
from statefence.checks.source.program import Program
from statefence.suite.findings import Note, Result
from statefence.suite.load import Suite


def check_source(suite: Suite) -> Iterator[Result]:
    if not suite.settings.source.paths:
        return
    program = Program(suite)
    contracts, undecided = read_contracts(program, suite)
    specs = match_specs(contracts, program, suite)
    # Both may refuse the settings, which should happen before anything is reported.
    findings = [*check_setters(specs, program, suite), *check_callers(program, suite)]
    yield from undecided
    yield from check_agreement(specs)
    yield from findings
    found = sum(contract.edges is not None for contract in contracts)
    yield Note(f"Python files read: {len(program.modules)}. Enums with a transition contract: {found}.")
