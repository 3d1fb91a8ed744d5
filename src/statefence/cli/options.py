"""The options that commands share, and the way from engine events to reports and an exit status."""

import traceback
from collections.abc import Callable, Generator, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from statefence.engine.events import Event, Finished

SuiteFolder = Annotated[
    Path | None, typer.Option("--suite", metavar="DIR", help="The suite. Default: the nearest settings file upward.")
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


def report(
    start: "Callable[[], Iterable[Event]]",
    *,
    json: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    stderr: bool = False,
) -> NoReturn:
    """Runs `start`, which also loads the suite, so that a mistake in it ends up in every report."""
    from statefence.engine.events import Finished
    from statefence.report.terminal import TerminalReport

    terminal, status = TerminalReport(stderr=stderr), 2
    events = _ending_well(start)
    for event in events:
        while not isinstance(event, Finished):
            try:
                terminal(event)
                break
            except KeyboardInterrupt as interrupt:
                event = events.throw(interrupt)
        if isinstance(event, Finished):
            terminal(event)
            written = [
                _write(event, form, path) for form, path in (("json", json), ("junit", junit), ("html", html)) if path
            ]
            status = event.exit_status if all(written) else 2
    raise typer.Exit(status)


def _ending_well(start: "Callable[[], Iterable[Event]]") -> "Generator[Event, None, None]":
    """A fault of ours must not exit with 1, which says that the user's system has one."""
    from statefence.engine.events import Finished
    from statefence.suite.errors import CannotRun

    try:
        yield from start()
    except CannotRun as error:
        yield Finished(error=str(error), error_place=getattr(error, "place", None))
    except KeyboardInterrupt:
        yield Finished(error="The run was interrupted.")
    except Exception:
        yield Finished(error=f"statefence itself failed. Please report this:\n{traceback.format_exc()}")


def _write(run: "Finished", form: str, path: Path) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(import_module(f"statefence.report.{form}").render(run), encoding="utf-8")
    except OSError as error:
        typer.echo(f"error: Cannot write {path}: {error.strerror}. Name another file.", err=True)
        return False
    return True
