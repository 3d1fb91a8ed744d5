"""The report for a person: each finding as it comes, a line per phase, and progress where there is a terminal."""

import sys

from rich.console import Console
from rich.status import Status
from rich.text import Text

from statefence.engine.events import Event, Finished, PhaseEnded, PhaseStarted, Waived
from statefence.report import text
from statefence.suite.findings import Finding, Note, Progress, Table, Undecided

_COLOURS = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


class TerminalReport:
    def __init__(self, *, stderr: bool = False) -> None:
        """A command whose standard output is its product reports on `stderr`."""
        self._console = Console(file=sys.stderr if stderr else sys.stdout, highlight=False, soft_wrap=True)
        self._width = self._console.width if self._console.is_terminal else text.WIDTH
        self._status = Status("", console=self._console) if self._console.is_terminal else None
        self._phase = ""
        self._after_blank = True

    def __call__(self, event: Event) -> None:
        match event:
            case PhaseStarted():
                self._phase = event.name
                self._show(event.name)
            case Progress():
                self._show(f"{self._phase}  {event.label}  {event.done:,}/{event.total:,}")
            case Note():
                self._print(event.text, "dim")
            case Finding():
                self._block((text.heading(event), "bold red"), ("\n".join(text.body(event, self._width)), ""))
            case Undecided():
                heading, _, message = text.undecided_text(event).partition("\n")
                self._block((heading, "bold yellow"), (message, ""))
            case PhaseEnded():
                self._print(_phase_line(event), "red" if event.findings else "")
            case Finished():
                self._finish(event)
            case Waived() | Table():
                pass  # They come together at the end.

    def _finish(self, run: Finished) -> None:
        if self._status:
            self._status.stop()
        waived = dict.fromkeys(
            (
                w.waiver.rule,
                ".".join(filter(None, [w.finding.lifecycle, w.finding.event])),
                w.waiver.owner,
                w.finding.message,
            )
            for w in run.waived
        )
        for table in (*run.tables, *[Table(tuple(waived), title="Waived")] * bool(waived)):
            title, *lines = text.table(table, self._width)
            self._block((title, "bold" if table.title else ""), ("\n".join(lines), ""))
        stops = {
            (phase, why): None for _, phase, why in sorted(run.coverage.stops, key=lambda stop: stop[1:], reverse=True)
        }
        for phase, why in stops:
            if phase != "table":
                self._print(f"The {phase} stopped because {why}.", "dim")
        if run.error is not None:
            Console(stderr=True, highlight=False, soft_wrap=True).print(
                Text(text.printable(f"error: {run.error}"), "red")
            )
        if run.phases or run.findings:
            self._print(f"{run.verdict.upper()}: {text.summary(run)}".rstrip(": "), _COLOURS[run.verdict])

    def _show(self, status: str) -> None:
        if self._status:
            self._status.update(Text(text.printable(status)))
            self._status.start()

    def _block(self, *parts: tuple[str, str]) -> None:
        if not self._after_blank:
            self._console.print()
        for line, style in parts:
            self._print(line, style)
        self._console.print()
        self._after_blank = True

    def _print(self, line: str, style: str) -> None:
        self._console.print(Text(text.printable(line), style))
        self._after_blank = False


def _phase_line(phase: PhaseEnded) -> str:
    result = (
        text.counted(len(phase.findings), "finding")
        if phase.findings
        else "undecided"
        if phase.undecided
        else "as above"
        if phase.repeats
        else "ok"
    )
    work = [text.counted(n, noun) for n, noun in ((phase.steps, "step"), (phase.schedules, "schedule")) if n]
    return f"{phase.name:<9} {result:<11} {', '.join([*work, f'{phase.seconds:.1f} s'])}"
