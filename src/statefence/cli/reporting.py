"""The way from engine events, or an error, to reports and an exit status."""

import os
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from statefence.cli.options import named_suite

if TYPE_CHECKING:
    from statefence.engine.events import Event, Finished


def tell(line: str) -> None:
    from statefence.report.text import printable

    typer.echo(printable(line), err=True)


@contextmanager
def exiting_with_2() -> Iterator[None]:
    """For a command that has no report to put an error in."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        tell(f"error: {_explained(error)}")
        raise typer.Exit(2) from None


def report(
    start: "Callable[[], Iterable[Event]]",
    *,
    json: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    stderr: bool = False,
) -> NoReturn:
    """Runs `start`, which also loads the suite, so that a mistake in it ends up in every report."""
    from statefence.report import github

    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    with github.defused(stdout=not stderr) if on_github else nullcontext():
        run = _shown(start, stderr=stderr)
    written = [_write(run, form, path) for form, path in (("json", json), ("junit", junit), ("html", html)) if path]
    if on_github:
        for line in github.annotations(run, named_suite.get()):
            typer.echo(line.encode(), err=stderr)
        github.add_summary(run)
    raise typer.Exit(run.exit_status if all(written) else 2)


def _shown(start: "Callable[[], Iterable[Event]]", *, stderr: bool) -> "Finished":
    from statefence.engine.events import Finished
    from statefence.report.terminal import TerminalReport

    terminal, run = TerminalReport(stderr=stderr), Finished(error="The run ended without a result.")
    events = _ending_well(start)
    for event in events:
        while not isinstance(event, Finished):
            try:
                terminal(event)
                break
            except KeyboardInterrupt as interrupt:
                event = events.throw(interrupt)
        if isinstance(event, Finished):
            terminal(run := event)
    return run


def _ending_well(start: "Callable[[], Iterable[Event]]") -> "Generator[Event, None, None]":
    from statefence.engine.events import Finished
    from statefence.suite.errors import SuiteError

    try:
        yield from start()
    except (Exception, KeyboardInterrupt) as error:
        yield Finished(error=_explained(error), error_place=error.place if isinstance(error, SuiteError) else None)


def _explained(error: BaseException) -> str:
    """A fault of ours is told too: it must not exit with 1, which says that the user's system has one."""
    from statefence.engine.run import INTERRUPTED
    from statefence.suite.errors import CannotRun

    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, CannotRun):
        return str(error)
    return f"statefence itself failed. Please report this:\n{''.join(traceback.format_exception(error))}"


def _write(run: "Finished", form: str, path: Path) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(import_module(f"statefence.report.{form}").render(run), encoding="utf-8")
    except OSError as error:
        tell(f"error: Cannot write {path}: {error.strerror}. Name another file.")
        return False
    return True
