"""Makes one pytest item of each lifecycle and phase. It imports nothing more until it meets a suite's spec."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from statefence.engine.check import Gate

_GATES = pytest.StashKey[dict[Path, "Gate"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("statefence")
    group.addoption("--statefence-seed", type=int, metavar="N", help="One seed gives one run. Default: a new one.")
    group.addoption("--statefence-postgres", metavar="WHERE", help="auto, container, local or a server's URL.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "statefence: one phase of the gate on one lifecycle")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".toml" or file_path.name.startswith("."):
        return None
    for folder in file_path.parents:
        if folder.name == "specs" and _has_settings(folder.parent):
            return SpecFile.from_parent(parent, path=file_path, root=folder.parent)
    return None


def _has_settings(folder: Path) -> bool:
    project = folder / "pyproject.toml"
    return (folder / "statefence.toml").is_file() or (project.is_file() and b"tool.statefence" in project.read_bytes())


class SpecFile(pytest.File):
    def __init__(self, *, root: Path, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._root = root

    def collect(self) -> Iterator["PhaseItem"]:
        from statefence.engine.check import Gate, new_seed
        from statefence.report.text import printable
        from statefence.suite.errors import CannotRun
        from statefence.suite.load import load_suite

        config = self.config
        gates = config.stash.setdefault(_GATES, {})
        if self._root not in gates:
            stack, seed = ExitStack(), config.getoption("statefence_seed")
            config.add_cleanup(stack.close)
            try:
                suite = load_suite(self._root, postgres=config.getoption("statefence_postgres"))
                # In a worker, the suite's code meets neither what other tests have imported nor their database.
                gates[self._root] = Gate(suite, stack, new_seed() if seed is None else seed, workers=1, races=True)
            except CannotRun as error:
                raise self.CollectError(printable(str(error))) from None
        gate = gates[self._root]
        for phase in gate.phases_of(self.path.stem):
            yield PhaseItem.from_parent(self, name=phase, gate=gate)


class PhaseItem(pytest.Item):
    def __init__(self, *, gate: "Gate", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._gate = gate
        self.add_marker("statefence")

    def runtest(self) -> None:
        from statefence.engine.run import INTERRUPTED
        from statefence.report import text

        run = self._gate.run_one(self.path.stem, self.name)
        if run.error == INTERRUPTED:
            raise KeyboardInterrupt
        if run.verdict != "pass":
            parts = [*map(text.finding_text, run.findings), *map(text.undecided_text, run.undecided)]
            parts += [text.printable(run.error)] if run.error else []
            pytest.fail("\n\n".join([*parts, f"Run it again with --statefence-seed={run.seed}"]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name}"
