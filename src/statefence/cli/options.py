"""The options that commands share, and the way from engine events to reports and an exit status."""

import os
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from statefence.engine.events import Event, Finished

# A suite that cannot be loaded has no root, yet its mistake must be found from the repository's.
_named_suite: ContextVar[Path | None] = ContextVar("suite", default=None)


def _remember_suite(folder: Path | None) -> Path | None:
    _named_suite.set(folder)
    return folder


SuiteFolder = Annotated[
    Path | None,
    typer.Option(
        "--suite", metavar="DIR", callback=_remember_suite, help="The suite. Default: the nearest settings file upward."
    ),
]
Postgres = Annotated[
    str | None,
    typer.Option(
        "--postgres", metavar="WHERE", help="Where scratch databases are made: auto, container, local or a URL."
    ),
]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", help="One seed gives one run. Default: a new one.")]
JsonFile = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Also write the report as JSON.")]
JunitFile = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write it as JUnit XML.")]
HtmlFile = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write it as one HTML page.")]
Only = Annotated[list[str] | None, typer.Option("--only", metavar="A,B", help="The phases to run. Default: all.")]
Lifecycles = Annotated[
    list[str] | None, typer.Option("--lifecycle", metavar="A,B", help="The lifecycles to check. Default: all.")
]
Workers = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, max=64, help="Processes that explore at once.")
]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first finding.")]


def names(values: list[str] | None) -> list[str]:
    """An option that may be repeated, or hold several names with commas between them."""
    return [name.strip() for value in values or () for name in value.split(",")]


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
        for line in github.annotations(run, _named_suite.get()):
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
