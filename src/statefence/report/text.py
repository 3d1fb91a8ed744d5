"""Findings and tables as plain lines, for every report that shows text."""

import shlex
from collections.abc import Iterator
from itertools import zip_longest
from textwrap import wrap

from statefence.engine.events import Finished
from statefence.suite.errors import Place
from statefence.suite.findings import Finding, Table, Undecided

WIDTH = 120
NARROWEST = 24


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal or break XML."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def heading(finding: Finding) -> str:
    return "  ".join(filter(None, [finding.rule, finding.lifecycle, _where(finding.place), "(flaky)" * finding.flaky]))


def body(finding: Finding, width: int = WIDTH) -> Iterator[str]:
    yield finding.message
    for evidence in finding.evidence:
        yield ""
        yield from table(evidence, width)
    if finding.evidence:
        yield ""
    if finding.flaky:
        yield "It did not happen again on the same steps, so it depends on timing or chance."
    if finding.mend:
        yield finding.mend
    if finding.trace:
        yield replay_command(finding.trace)


def finding_text(finding: Finding) -> str:
    return printable("\n".join([heading(finding), *body(finding)]))


def undecided_text(undecided: Undecided) -> str:
    return printable(
        f"{'  '.join(['undecided', undecided.lifecycle, _where(undecided.place)]).rstrip()}\n{undecided.message}"
    )


def replay_command(trace: str) -> str:
    return f"statefence replay {shlex.quote(trace)}"


def table(content: Table, width: int = WIDTH) -> Iterator[str]:
    """Columns that do not fit into `width` are wrapped, the widest first."""
    rows = [content.header, *content.rows] if content.header else list(content.rows)
    rows = [tuple(printable(cell).replace("\n", " ") for cell in row) for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    widest = max(widths, default=0)
    while widest > NARROWEST and sum(min(each, widest) + 3 for each in widths) > width:
        widest = min(widest - 1, width)
    widths = [min(each, widest) for each in widths]
    if content.title:
        yield content.title
    for row in rows:
        cells = [[c] if len(c) <= w else wrap(c, w, subsequent_indent="  ") for c, w in zip(row, widths, strict=False)]
        for line in zip_longest(*cells, fillvalue=""):
            padded = [cell.ljust(each) for cell, each in zip(line, widths, strict=False) if each]
            yield f"  {'  '.join(padded[:2])}   {'   '.join(padded[2:])}".rstrip()


def summary(run: Finished) -> str:
    counts = [(len(run.findings), "finding"), (len(run.undecided), "undecided"), (len(run.waived), "waived")]
    parts = [counted(number, noun) if noun == "finding" else f"{number} {noun}" for number, noun in counts if number]
    return ", ".join(
        [*(parts or ["nothing found"] * (run.error is None)), *[f"seed {run.seed}"] * (run.seed is not None)]
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _where(place: Place | None) -> str:
    return "" if place is None else f"{place.file} [{place.key}]" if place.key else str(place)
