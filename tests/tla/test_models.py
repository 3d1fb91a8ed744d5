"""TLC on models that have no mapping, in a suite that has no specs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from statefence.tla.models import find_models
from tests.tla import samples
from tests.tla.runs import contents, run_tla

NO_SERVER = ("--postgres", "postgresql:///nothing?host=/nonexistent")
PART = "---- MODULE Part ----\nEXTENDS Naturals\nVARIABLE y\nNatural == y \\in Nat\n====\n"
ENDLESS = samples.files({"Endless": samples.ENDLESS})


def run_as_windows_saves(tmp_path_factory, files):
    scratch = tmp_path_factory.mktemp("models")
    suite = scratch / "my suité"
    (suite / "tla").mkdir(parents=True)
    for name, text in files.items():
        (suite / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    before = contents(suite)
    report = run_tla(suite, scratch, *NO_SERVER)
    assert contents(suite) == before
    return report


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return run_as_windows_saves(
        tmp_path_factory, {**samples.files(samples.SOUND), "tla/Part.tla": PART, "tla/Stray.cfg": ""}
    )


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return run_as_windows_saves(tmp_path_factory, samples.files(samples.BROKEN))


@pytest.fixture(scope="module")
def undecided(tmp_path_factory):
    return run_as_windows_saves(tmp_path_factory, samples.files(samples.UNDECIDED))


def test_sound_models_pass_with_their_size(sound):
    assert sound.code == 0, sound.out
    models = sound.table("Models")
    assert models.keys() == samples.SOUND.keys()
    assert list(models["Counter"].values()) == ["Counter", "holds", "4", "4", "Idle"]
    assert models["Count"]["never enabled"] == ""
    assert models["Expected"]["result"] == "breaks Tiny, as expected"


def test_a_file_that_is_left_out_is_named(sound):
    assert [note.split()[0] for note in sound.data["notes"] if "not checked" in note] == ["tla/Stray.cfg"]


@pytest.mark.parametrize(
    ("model", "rule", "invariant", "line"),
    [
        ("Invariant", "tla/invariant", "Few", 8),
        ("AtStart", "tla/invariant", "Positive", 10),
        ("Deadlock", "tla/deadlock", None, None),
        ("Assume", "tla/assumption", None, 10),
        ("Assert", "tla/assertion", None, 10),
        ("Property", "tla/property", "Grows", 10),
        ("Lasso", "tla/liveness", "Rests", 10),
        ("Stutter", "tla/liveness", "Ends", 11),
        ("NotBroken", "tla/not-broken", "Small", None),
        ("Another", "tla/invariant", "B", 11),
    ],
)
def test_a_violation_is_a_finding(broken, model, rule, invariant, line):
    finding = broken.of("findings", model)
    assert (broken.code, finding["rule"], finding.get("invariant"), finding.get("line")) == (1, rule, invariant, line)


def test_an_invariant_within_a_property_is_a_finding_too(broken):
    assert broken.of("findings", "Nameless")["rule"] == "tla/invariant"


def test_a_counterexample_shows_what_changed(broken):
    def rows(model):
        return broken.of("findings", model)["evidence"][0]["rows"]

    assert rows("Invariant")[2:] == [["2", "Take", "held[w1].n", "0", "1"], ["3", "Take", "held[w1].n", "1", "2"]]
    assert '"née"' in rows("Invariant")[0][-1]
    assert rows("Lasso")[-2:] == [["", "Wrap", "x", "3", "1"], ["", "back to state 2, for ever", "", "", ""]]
    assert rows("Stutter")[-1][1].startswith("stuttering")


@pytest.mark.parametrize(
    ("model", "said", "file"),
    [
        ("Syntax", 'Encountered "===="', "Syntax.tla"),
        ("Unknown", "Unknown operator: `y'", "Unknown.tla"),
        ("Config", "invariant Missing", "Config.cfg"),
        ("Evaluation", "Head to the empty sequence", "Evaluation.tla"),
        ("NoStart", "checked nothing", "NoStart.cfg"),
        ("Blank", "initial state predicate", "Blank.cfg"),
    ],
)
def test_a_model_that_cannot_be_checked_is_no_pass(undecided, model, said, file):
    found = undecided.of("undecided", model)
    assert (undecided.code, found["file"]) == (2, f"tla/{file}")
    assert said in found["message"]


@pytest.mark.parametrize(
    ("files", "names", "said"),
    [
        ({"statefence.toml": ""}, [], "There is no model"),
        (ENDLESS, ["Endles"], "Did you mean 'Endless'"),
        ({**ENDLESS, "tla/Endles.toml": ""}, [], "This mapping has no model"),
        ({**ENDLESS, "tla/Endless.x.cfg": "\\* expect: Saf\nINVARIANT Safe"}, [], "Did you mean 'Safe'"),
    ],
)
def test_mistakes_in_the_folder(write_suite, tmp_path, files, names, said):
    report = run_tla(write_suite(files), tmp_path, *names)
    assert report.code == 2
    assert said in report.data["error"]


def javas(parent):
    return [child for child in parent.children(recursive=True) if child.name() == "java"]


def test_an_endless_search_times_out(write_suite, tmp_path):
    report = run_tla(write_suite(ENDLESS), tmp_path, "--timeout", "1.5")
    assert report.code == 2
    assert "timed out after 1.5 s" in report.of("undecided", "Endless")["message"]
    assert not javas(psutil.Process())


def test_memory_is_limited(write_suite, tmp_path):
    # One large allocation fails at once, where many small ones keep the collector busy first.
    body = 'EXTENDS Sequences\nVARIABLE x\nInit == x = "ab"\nNext == x\' = x \\o x \\o x \\o x\n'
    report = run_tla(write_suite(samples.files({"Big": (body, samples.ENDLESS[1])})), tmp_path, "--memory", "64")
    assert report.code == 2
    assert "--memory" in report.of("undecided", "Big")["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_java_and_no_folder(write_suite, tmp_path, number):
    (scratch := tmp_path / "temporary").mkdir()
    command = [Path(sys.executable).with_name("statefence"), "tla", "--suite", write_suite(ENDLESS)]
    process = psutil.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}, stderr=subprocess.PIPE, text=True)
    while not (started := javas(process)) and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(number)
    assert "interrupted" in process.communicate()[1]
    assert process.returncode == 2
    assert not any(java.is_running() for java in started)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("config", "expects"),
    [
        ("\\* expect: Safe (the fence is gone)\nINVARIANT Safe", "Safe"),
        ("(* Expects: Safe *)\nINVARIANT Safe", "Safe"),
        ("INVARIANT Safe \\* expect: Safe.", "Safe"),
        ("\\* We expect this to hold.\nINVARIANT Safe", None),
    ],
)
def test_an_expectation_counts_in_any_form_of_comment(write_suite, config, expects):
    [model], _ = find_models(write_suite({**ENDLESS, "tla/Endless.cfg": config}))
    assert model.expects == expects
