"""Draws finding.svg: what statefence prints when `finish` in examples/jobs forgets to compare its lease."""

import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

DOCS = Path(__file__).parent
COMMAND = "statefence check --only table --fail-fast"
LETTER, LINE, MARGIN = 8.45, 21, 22
RED, BLUE, PLAIN = "#ff8585", "#7db7ff", "#e4e8ee"


def finding() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        suite = shutil.copytree(DOCS.parent / "examples/jobs", Path(folder, "jobs"))
        spec = suite / "specs/job.toml"
        spec.write_text(spec.read_text().replace(" and epoch = :epoch", ""))
        program, *arguments = COMMAND.split()
        ran = subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=suite, capture_output=True)
    lines = ran.stdout.decode().splitlines()
    [first] = [index for index, line in enumerate(lines) if line.startswith("walk/stale-handle")]
    [last] = [index for index, line in enumerate(lines) if line.startswith("statefence replay")]
    return lines[first : last + 1]


def picture(lines: list[str]) -> str:
    width, height = round(LETTER * max(map(len, lines))) + 2 * MARGIN, LINE * len(lines) + 2 * MARGIN
    texts = (
        f'<text x="{MARGIN}" y="{MARGIN + 15 + LINE * row}" fill="{colour(line)}" xml:space="preserve">'
        f"{escape(line)}</text>\n"
        for row, line in enumerate(lines)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="ui-monospace, Menlo, DejaVu Sans Mono, Consolas, monospace" font-size="14">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#191e26"/>\n{"".join(texts)}</svg>\n'
    )


def colour(line: str) -> str:
    return RED if line.startswith("walk/") or line.endswith("refused") else BLUE if "statefence " in line else PLAIN


if __name__ == "__main__":
    (DOCS / "finding.svg").write_text(picture([f"$ {COMMAND}", "", *finding()]), encoding="utf-8")
