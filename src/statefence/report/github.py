"""The report for GitHub Actions: annotations on the suite's lines, and a job summary."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from html import escape
from pathlib import Path
from typing import Any, TextIO

from statefence.engine.events import Finished
from statefence.report import text
from statefence.suite.errors import CannotRun, Place
from statefence.suite.findings import Table
from statefence.suite.settings import find_suite

# GitHub drops a step's summary that is over 1 MiB, and a step may run several commands.
SUMMARY_BYTES = 300_000
# The runner obeys a line that starts with `::` after any blanks, and `##[` anywhere in a line.
_COMMAND = re.compile(r"(?:^|(?<=\r))[^\S\r\n]*:(?=:)|##(?=\[)", re.MULTILINE)


class _Defused:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, written: str) -> int:
        self._stream.write(_COMMAND.sub(r"\g<0>\\", written))
        return len(written)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def defused(*, stdout: bool) -> Iterator[None]:
    """Meanwhile nothing that is printed is a workflow command.

    `stop-commands` cannot promise that, since the runner reads the two streams in no fixed order.
    """
    out: Any = _Defused(sys.stdout) if stdout else sys.stdout
    err: Any = _Defused(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield


def annotations(run: Finished, folder: Path | None = None) -> Iterator[str]:
    """`folder` is the suite that the command line named, for a run that could not load it."""
    root = run.root or folder
    with suppress(CannotRun):
        root = root or find_suite(Path.cwd())
    for finding in run.findings:
        place = finding.place or (
            run.specs[finding.lifecycle].place("states") if finding.lifecycle in run.specs else None
        )
        yield _command("error", f"{finding.rule} in {finding.lifecycle}", "\n".join(text.body(finding)), place, root)
    for each in run.undecided:
        yield _command("warning", f"undecided in {each.lifecycle}", each.message, each.place, root)
    if run.error is not None:
        yield _command("error", "statefence could not run", run.error, run.error_place, root)


def add_summary(run: Finished) -> None:
    if not (file := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(file).open("a", encoding="utf-8") as opened:
            opened.write(summary(run))
    except OSError as error:
        print(f"warning: Cannot write the job summary: {error.strerror}.", file=sys.stderr)


def summary(run: Finished) -> str:
    """Users' text stands only in HTML blocks, where Markdown has no meaning."""
    title = " ".join(filter(None, ["statefence", run.command]))
    verdict = run.verdict if run.phases or run.error is not None else "nothing was checked"
    blocks = [f"## {title}: {verdict}", *[f"<p>{_html(text.summary(run))}</p>"] * bool(run.phases)]
    size = 0
    for block in _blocks(run):
        if (size := size + len(block.encode())) > SUMMARY_BYTES:
            blocks.append("The rest is in the step's log.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n\n"


def _blocks(run: Finished) -> Iterator[str]:
    told = [*filter(None, [run.error]), *map(text.finding_text, run.findings), *map(text.undecided_text, run.undecided)]
    yield from (f"<pre>{_html(each)}</pre>" for each in told)
    yield from map(_table, run.tables)
    if waived := tuple((w.finding.rule, w.finding.lifecycle, w.waiver.owner, w.waiver.reason) for w in run.waived):
        yield _table(Table(tuple(dict.fromkeys(waived)), ("rule", "lifecycle", "owner", "reason"), "Waived"))


def _table(table: Table) -> str:
    rows = [("th", table.header), *(("td", row) for row in table.rows)]
    cells = ("".join(f"<{tag}>{_html(cell)}</{tag}>" for cell in row) for tag, row in rows if row)
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    block = f"<details><summary>{_html(table.title or 'Table')}</summary><table>{body}</table></details>"
    return block.replace("\n", " ")


def _html(words: str) -> str:
    return escape(text.printable(words), quote=False)


def _command(level: str, title: str, message: str, place: Place | None, root: Path | None) -> str:
    file = place and _in_repository(place.file, root)
    properties = {"file": file, "line": place.line if place and file else None, "title": title}
    pairs = (f"{key}={_encoded(str(value), also=':,')}" for key, value in properties.items() if value)
    return f"::{level} {','.join(pairs)}::{_encoded(message)}"


def _encoded(words: str, also: str = "") -> str:
    return text.printable(words).translate({ord(each): f"%{ord(each):02X}" for each in f"%\n{also}"})


def _in_repository(file: str, root: Path | None) -> str | None:
    """A place is relative to the suite, except in a file that the command line named."""
    for path in ((folder / file).resolve() for folder in (root, Path.cwd()) if folder):
        if os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on a name that is too long.
            workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
            top = next((folder for folder in path.parents if (folder / ".git").exists()), workspace)
            return path.relative_to(top).as_posix() if path.is_relative_to(top) else None
    return None
