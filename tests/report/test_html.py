"""The page as Chromium shows it. It has no script, so a second page frames it and takes the measurements."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from statefence.engine.events import Finished, PhaseEnded, Waived
from statefence.report.drawing import draw, edges
from statefence.report.html import render
from statefence.suite.coverage import Coverage
from statefence.suite.errors import Place
from statefence.suite.files import TomlFile
from statefence.suite.findings import Finding, Note, Table, Undecided
from statefence.suite.load import load_suite
from statefence.suite.spec import Spec
from statefence.suite.waivers import Waiver

HERE = Path(__file__).parent
ODD = '"><img src=x></svg></pre><script>&amp;{{ 1 }}'
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --allow-file-access-from-files --dump-dom"
)


@pytest.fixture
def browse(tmp_path):
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("needs chromium")

    def measure(page, *flags):
        (tmp_path / "page.html").write_text(page, encoding="utf-8")
        frame = Path(shutil.copy(HERE / "measure.html", tmp_path))
        own = [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0), *flags]
        ran = subprocess.run(["chromium", *FLAGS.split(), *own, frame.as_uri()], capture_output=True, timeout=120)
        return json.loads(html.unescape(re.search(r"<output>(.*)</output>", ran.stdout.decode(), re.DOTALL)[1]))

    return measure


def spec_of(name, states, moves):
    """`moves` gives each event its old and its new states."""
    lines = ['table = "t"', 'column = "c"', f"states = {json.dumps(states)}", f"initial = {json.dumps(states[0])}"]
    for event, (old, new) in moves.items():
        lines += [
            f"[events.{json.dumps(event)}]",
            f"from = {json.dumps(old)}",
            f"to = {json.dumps(new)}",
            'call = "a:b"',
        ]
    return Spec.from_file(name, TomlFile("spec.toml", "\n".join(lines)))


def test_a_real_finding_is_shown_in_a_dark_window(cli, jobs, browse, tmp_path):
    edits = [(" and epoch = :epoch", ""), ('["a", "b"]', '["<i>lane</i>"]')]
    options = ["--only", "graph,table", "--lifecycle", "job", "--fail-fast", "--html", tmp_path / "report.html"]
    ran = cli("check", "--suite", jobs({"specs/job.toml": edits, "statefence.toml": "[budget]\nsteps = 200"}), *options)
    seen = browse((tmp_path / "report.html").read_text(), "--blink-settings=preferredColorScheme=0")
    replay = f"statefence replay {ran.report['findings'][0]['trace']}"
    for part in (
        "Fail",
        "walk/stale-handle",
        'enqueue(lane="<i>lane</i>")',
        "should have been refused",
        replay,
        "Rigor",
    ):
        assert part in seen["text"]
    assert (seen["dark"], seen["overflows"], seen["collisions"], "i" in seen["tags"]) == (True, False, [], False)


def test_markup_stays_text_and_graphs_stay_legible_in_a_narrow_window(browse):
    states = [*(f"stage_{n}" for n in range(27)), "waiting_for_the_customer_" * 3, "取り消し済み", ODD]
    moves = {f"go_{n}": (states[n], states[n + 1 : n + 3]) for n in range(28)}
    moves |= {ODD: (states[::3], ODD), "again": (states[9], states[0]), "twin": (states[0], states[1])}
    moves |= {"beat": (states[3], states[3]), "tick": (states[3], states[3])}
    taken = {(ODD, "go_0", *states[:2]), (ODD, "beat", states[3], states[3]), (ODD, "undo", ODD, states[5])}
    table = Table(((ODD, ""), ("", ODD * 9)), (ODD, ODD), ODD)
    told = {"lifecycle": ODD, "message": ODD * 9, "place": Place(ODD, 1, ODD)}
    found = Finding(rule="race/error", mend=ODD, evidence=(table,), trace=ODD, trace_text=ODD, flaky=True, **told)
    run = Finished(
        specs={**load_suite(HERE.parents[1]).specs, ODD: spec_of(ODD, states, moves)},
        phases=(PhaseEnded("race", 1, (found,) * 3, (Undecided(**told),)),),
        waived=(Waived(found, Waiver(rule="race/error", lifecycle=ODD, owner=ODD, reason=f"because {ODD}")),),
        notes=(Note(ODD),),
        tables=(table,),
        coverage=Coverage(edges=frozenset(taken), states=frozenset({(ODD, states[0])})),
        error=ODD,
    )
    seen = browse(render(run))
    assert not {"img", "script", "link", "iframe"} & set(seen["tags"])
    for part in (ODD * 9, f"because {ODD}", "Undecided", "✓ go_0", "○ twin", "✗ undo", "✓ beat", "○ tick"):
        assert part in seen["text"]
    assert (seen["dark"], seen["overflows"], seen["collisions"]) == (False, False, [])
    assert len({seen["strokes"][kind] for kind in ("covered", "missed", "illegal")}) == 3


def test_a_run_that_could_not_start_has_a_page(cli, jobs, tmp_path):
    cli("check", "--suite", jobs({"specs/job.toml": "\nnonsense"}), "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<h1>Inconclusive</h1>" in page
    assert "not valid TOML" in page


def test_a_run_without_phases_claims_no_pass():
    assert "Pass" not in render(Finished(command="init"))


def test_nothing_is_missed_in_a_lifecycle_that_was_not_explored():
    spec = spec_of("job", ["a", "b"], {"go": ("a", "b")})
    for explored, kind in (("step", "declared"), ("job", "missed")):
        assert edges(spec, Coverage(stops=frozenset({(explored, "walk", "")}))) == [(kind, ("go", "a", "b"))]


def test_a_tangle_is_listed_and_not_drawn():
    states = [f"s{n}" for n in range(15)]
    spec = spec_of("job", states, {"any": (states, states)})
    assert draw(spec, Coverage()) is None
    assert render(Finished(specs={"job": spec})).count("<td>any</td>") == 225
