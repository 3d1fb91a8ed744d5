"""Reads JSON reports back, and joins them as if one run had made them all."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ValidationError

from statefence.engine.check import closing_tables
from statefence.engine.events import Event
from statefence.engine.reach import untested
from statefence.engine.run import Phase, Plan, Run
from statefence.report.json import FORMAT
from statefence.suite.coverage import Coverage
from statefence.suite.errors import Place, SuiteError
from statefence.suite.files import read_text
from statefence.suite.findings import Finding, Result, Undecided
from statefence.suite.load import Suite


def _placed(entry: object) -> object:
    """A report has a place's keys among the entry's own. Its trace is saved anew, so the old path is dropped."""
    return entry | {"place": entry if entry.get("file") else None, "trace": None} if isinstance(entry, dict) else entry


_Finding = Annotated[Finding, BeforeValidator(_placed)]
_Undecided = Annotated[Undecided, BeforeValidator(_placed)]


class _Stats(BaseModel):
    steps: int
    schedules: int
    seconds: float


class _Report(BaseModel):
    format: int
    verdict: str
    seed: int | None
    shard: str | None = None
    lifecycles: list[str]
    findings: list[_Finding]
    waived: list[_Finding] = []
    undecided: list[_Undecided] = []
    error: str | None = None
    stats: _Stats
    reached: Coverage = Coverage()


def merged(suite: Suite, paths: Sequence[Path]) -> Iterator[Event]:
    """A shard that is missing, or that could not finish, makes the whole inconclusive."""
    reports = {str(path): _read(path) for path in paths}
    seeds = {report.seed for report in reports.values()}
    lifecycles = {name for report in reports.values() for name in report.lifecycles} & suite.specs.keys()
    run = Run("merge", suite, seeds.pop() if len(seeds) == 1 else None, lifecycles)

    def plan() -> Plan:
        yield Phase("merge", _results(reports, suite))

    return run.events(plan(), lambda: closing_tables(run))


def _results(reports: dict[str, _Report], suite: Suite) -> Iterator[Result]:
    first, specs = suite.filed_under(None), suite.specs.values()
    reached = sum((report.reached for report in reports.values()), Coverage())
    # An event that one shard never applied is tested all the same if another did.
    tested = _subjects(untested(specs, Coverage())) - _subjects(untested(specs, reached))
    for name, report in reports.items():
        yield report.reached + Coverage(**dict(report.stats))
        yield from (*report.findings, *report.waived)
        yield from (each for each in report.undecided if (each.lifecycle, each.message) not in tested)
        if report.error is not None:
            yield Undecided(first, f"This run did not finish: {report.error}", Place(name))
    shards = {report.shard for report in reports.values() if report.shard}
    for total in {int(shard.partition("/")[2]) for shard in shards if shard.partition("/")[2].isdigit()}:
        if missing := [shard for index in range(1, total + 1) if (shard := f"{index}/{total}") not in shards]:
            yield Undecided(first, f"No report was given for shard {', '.join(missing[:20])}.")


def _subjects(doubts: Iterable[Undecided]) -> set[tuple[str, str]]:
    return {(each.lifecycle, each.message) for each in doubts}


def _read(path: Path) -> _Report:
    try:
        report = _Report.model_validate_json(read_text(path, Path.cwd()))
    except ValidationError as error:
        [problem, *_] = error.errors()
        where = ".".join(map(str, problem["loc"]))
        raise SuiteError(Place(str(path), key=where), f"{problem['msg']}. Give a file that --json wrote.") from None
    if report.format != FORMAT:
        raise SuiteError(Place(str(path)), f"The report has format {report.format}, not {FORMAT}. Upgrade statefence.")
    return report
