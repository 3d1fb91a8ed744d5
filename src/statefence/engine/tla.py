"""The `tla` command: TLC on several models at once, and their replay on the real code as each one ends."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from time import perf_counter

import psycopg

from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.setup import Setup
from statefence.postgres.cleanup import cleanup
from statefence.steps.executor import Executor
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun, SuiteError, unknown
from statefence.suite.findings import Finding, Note, Progress, Result, Table, Undecided
from statefence.suite.load import Suite
from statefence.tla.conformance import Conformance, Replayed, refute
from statefence.tla.drive import Drive
from statefence.tla.graph import Graph, load_graph
from statefence.tla.mapping import Mapping, read_mapping
from statefence.tla.models import Model, find_models
from statefence.tla.output import Output
from statefence.tla.tlc import Tlc
from statefence.tla.tools import find_jar, find_java
from statefence.tla.verdict import judge

MAX_DEFAULT_WORKERS = 4


@dataclass(frozen=True)
class Checked:
    model: Model
    output: Output
    problem: Finding | Undecided | None
    graph: Graph | Undecided | None = None


def tla(
    suite: Suite,
    names: Sequence[str] = (),
    *,
    seconds: float,
    megabytes: int,
    workers: int | None = None,
    traces: Path | None = None,
    seed: int | None = None,
) -> Iterator[Event]:
    """`traces` is a folder for the counterexamples of unfenced models."""

    def plan() -> Plan:
        models, left_out = find_models(suite.root)
        models = _chosen(models, names)
        mappings = {model.name: read_mapping(path, suite) for model in models if (path := model.mapping_file)}
        for place in () if names else left_out:
            yield Note(f"{place} is not checked: a model is NAME.tla with NAME.cfg or NAME.VARIANT.cfg.")
        tlc = Tlc(find_java(), find_jar(), seconds, megabytes)
        with cleanup() as stack:
            pool = stack.enter_context(ThreadPoolExecutor(workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS)))
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(tlc.stop.set)
            checked = pool.map(lambda model: _check(model, mappings.get(model.name), tlc), models)
            results = _results(checked, len(models), mappings, _Code(suite, stack, traces), tlc)
            yield Phase("tla", results, deterministic=not names)

    return Run("tla", suite, seed).events(plan())


def _chosen(models: list[Model], names: Sequence[str]) -> list[Model]:
    """A module's name stands for all of its configurations."""
    chosen: set[str] = set()
    for written in names:
        name = written.removeprefix("tla/").removesuffix(".tla").removesuffix(".cfg")
        if not (matches := {model.name for model in models if name in (model.name, model.module.stem)}):
            raise CannotRun(unknown("model", name, (model.name for model in models)))
        chosen |= matches
    return [model for model in models if model.name in chosen or not names]


def _check(model: Model, mapping: Mapping | None, tlc: Tlc) -> Checked:
    output = tlc.check(model)
    if (problem := judge(model, output, tlc)) or mapping is None:
        return Checked(model, output, problem)
    try:
        return Checked(model, output, None, load_graph(model, mapping, tlc))
    except SuiteError as error:
        return Checked(model, output, None, Undecided(model.name, error.problem, error.place))


def _results(
    checked: Iterator[Checked], total: int, mappings: dict[str, Mapping], code: "_Code", tlc: Tlc
) -> Iterator[Result]:
    models, replays, announced = list[tuple[str, ...]](), list[tuple[str, ...]](), False
    yield Progress("models", 0, total)
    for each in checked:
        model, output = each.model, each.output
        if output.version and not announced:
            yield Note(f"TLC {output.version} from {tlc.jar}")
            announced = True
        yield from (Note(f"{model.name}: {' '.join(text.split())}") for text in dict.fromkeys(output.warnings))
        idle = ", ".join(output.never_enabled) if output.completed else ""
        models.append((model.name, _outcome(each), f"{output.states:,}", str(output.depth), idle))
        yield from [each.problem] if each.problem else []
        if model.name in mappings:
            replayed = Replayed("not replayed", [each.graph] if isinstance(each.graph, Undecided) else [])
            if isinstance(each.graph, Graph):
                replayed, coverage = code.replay(model, mappings[model.name], each.graph)
                yield coverage
            yield from replayed.problems
            replays.append((model.name, _bound(model), replayed.summary))
        yield Progress("models", len(models), total)
    yield Table(tuple(models), ("model", "result", "states", "depth", "never enabled"), "Models")
    if replays:
        yield Table(tuple(replays), ("model", "bound", "on the code"), "Conformance")


def _outcome(checked: Checked) -> str:
    if checked.problem is None:
        return f"breaks {checked.model.expects}, as expected" if checked.model.expects else "holds"
    return checked.problem.rule if isinstance(checked.problem, Finding) else "undecided"


def _bound(model: Model) -> str:
    texts = [text.split(None, 1)[-1] for key, text in model.sections if key.endswith(("CONSTANT", "CONSTRAINT"))]
    return ", ".join(" ".join(line.split()) for text in texts for line in text.splitlines() if line.strip())


class _Code:
    """The system under test. No server is started until a model is replayed."""

    def __init__(self, suite: Suite, stack: ExitStack, traces: Path | None) -> None:
        self._suite, self._stack, self._traces = suite, stack, traces

    @cached_property
    def _executor(self) -> Executor:
        # Python would leave __pycache__ in the suite.
        self._stack.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
        sys.dont_write_bytecode = True
        return Executor(self._suite, Setup(self._suite, self._stack).copy(), self._stack)

    def replay(self, model: Model, mapping: Mapping, graph: Graph) -> tuple[Replayed, Coverage]:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            executor = self._executor
            drive, began, steps = Drive(executor, model, mapping, graph), perf_counter(), executor.steps
            try:
                replayed = refute(drive) if model.expects else Conformance(drive).run()
            except SuiteError as error:
                replayed = Replayed("not replayed", [Undecided(model.name, error.problem, error.place)])
            except psycopg.OperationalError as error:
                raise CannotRun(
                    f"The scratch database stopped answering: {executor.database.redact(str(error))}"
                ) from None
        if replayed.trace and self._traces:
            _save(self._traces / f"{model.name}.json", replayed.trace)
        coverage = Coverage(steps=executor.steps - steps, seconds=perf_counter() - began)
        return Replayed(replayed.summary, [*drive.waived, *replayed.problems]), coverage


def _save(path: Path, trace: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(trace, encoding="utf-8")
    except OSError as error:
        raise CannotRun(f"Cannot write {path}: {error.strerror}. Name another folder with --traces.") from None
