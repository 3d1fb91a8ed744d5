"""Runs TLC on a copy of a model, under limits of time and memory."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic

import psutil

from statefence.suite.errors import CannotRun
from statefence.tla.models import Model
from statefence.tla.output import Code, Output

MAX_OUTPUT_BYTES = 128 << 20
_POLL_SECONDS = 0.03
_SELDOM = "10000"
"""Minutes between reports of coverage. The last report is always printed."""


@dataclass(frozen=True)
class Tlc:
    """Several threads may use one at once."""

    java: Path
    jar: Path
    seconds: float
    megabytes: int
    stop: Event = field(default_factory=Event)
    """Set it to end every run."""
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))

    def check(self, model: Model) -> Output:
        # TLC 2.15 has neither keyword. ALIAS would also hide variables from the counterexample.
        newer = ("ALIAS", "CHECK_DEADLOCK") if model.listed("CHECK_DEADLOCK") in ([], ["TRUE"], ["FALSE"]) else ()
        config = "".join("\n" * text.count("\n") if key in newer else text for key, text in model.sections)
        flags = ["-deadlock"] * (model.listed("CHECK_DEADLOCK") == ["FALSE"])
        output = self.run(model, model.module.stem, config, [*flags, "-coverage", _SELDOM])
        # Coverage unfolds every definition before the search, and on some models that alone fails.
        crashed = output.out_of_memory or output.texts(Code.GENERAL, Code.STACK_OVERFLOW)
        if crashed and not (output.states or output.stopped):
            return self.run(model, model.module.stem, config, flags)
        return output

    def run(self, model: Model, module: str, config: str, flags: Sequence[str], source: str | None = None) -> Output:
        """`source` is the text of `module`, where that is not one of the suite's."""
        with TemporaryDirectory(prefix="statefence-tlc-") as name:
            scratch = Path(name).absolute()
            (folder := scratch / "model").mkdir()
            for path in model.module.parent.iterdir():
                if path.is_file() and path.suffix not in (".tla", ".cfg"):
                    shutil.copyfile(path, folder / path.name)
            for each, text in {**model.sources, **({module: source} if source else {})}.items():
                (folder / f"{each}.tla").write_text(text, encoding="utf-8")
            (folder / f"{module}.cfg").write_text(config, encoding="utf-8")
            return self._supervise([*self._command(scratch), *flags, f"{module}.tla"], folder, scratch / "output")

    def _command(self, scratch: Path) -> list[str]:
        return [
            str(self.java),
            *(f"-Xmx{self.megabytes}m", "-Xss16m", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"),
            *("-XX:-UsePerfData", f"-Djava.io.tmpdir={scratch}", f"-Duser.home={scratch}"),
            *("-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"),
            *("-cp", os.pathsep.join([str(self.jar), ".", "*"]), "tlc2.TLC", "-tool", "-fp", "0", "-checkpoint", "0"),
            # With more, a counterexample need not be the shortest, and TLC before 2.19 can miss broken liveness.
            *("-workers", "1"),
        ]

    def _supervise(self, command: list[str], folder: Path, log: Path) -> Output:
        began = monotonic()
        with log.open("wb") as sink:
            try:
                java = psutil.Popen(
                    command, cwd=folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
                )
            except OSError as error:
                raise CannotRun(f"Cannot start {self.java}: {error.strerror}. Install Java 11 or later.") from None
        try:
            while (status := java.poll()) is None and not self.stop.wait(_POLL_SECONDS):
                if monotonic() - began > self.seconds or log.stat().st_size > MAX_OUTPUT_BYTES:
                    break
        finally:
            _end(java)
        text, seconds = log.read_text(encoding="utf-8", errors="replace"), monotonic() - began
        if status is None:
            return Output(text, None, "output" if log.stat().st_size > MAX_OUTPUT_BYTES else "time", seconds)
        return Output(text, status, None, seconds)


def _end(java: psutil.Popen) -> None:
    """`java` may be a script that starts the real one."""
    if java.poll() is None:
        for process in [*java.children(recursive=True), java]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        java.wait()
