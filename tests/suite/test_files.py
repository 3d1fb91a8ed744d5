"""Files as people save them."""

import pytest

from statefence.suite.errors import SuiteError
from statefence.suite.load import load_suite


def contents(root):
    suite = load_suite(root)
    return suite.settings, {name: spec.model_dump() for name, spec in suite.specs.items()}, suite.invariants


def resave(root, change):
    for path in (*root.rglob("*.toml"), *root.rglob("*.sql")):
        path.write_bytes(change(path.read_text()))
    return root


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n\n{text}\n\n".encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["byte-order mark", "CRLF", "blank lines", "no last newline"],
)
def test_the_form_of_a_file_does_not_change_its_meaning(jobs, change):
    assert contents(resave(jobs(), change)) == contents(jobs())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(jobs, encoding):
    with pytest.raises(SuiteError, match="Save it with the encoding UTF-8"):
        load_suite(resave(jobs(), lambda text: f"# é\n{text}".encode(encoding)))


def test_settings_may_stand_in_pyproject_and_are_found_from_below(jobs, monkeypatch):
    root = jobs({"pyproject.toml": '[tool.statefence]\nschema = "models/schema.sql"\nimage = "ours"'})
    (root / "statefence.toml").unlink()
    monkeypatch.chdir(root / "specs")
    monkeypatch.delenv("STATEFENCE_IMAGE", raising=False)
    assert (load_suite().root, load_suite().settings.image) == (root, "ours")


def test_the_option_wins_over_the_environment_and_that_over_the_settings(jobs, monkeypatch):
    root = jobs({"statefence.toml": '\npostgres = "container"'})
    monkeypatch.setenv("STATEFENCE_POSTGRES", "auto")
    assert load_suite(root).settings.postgres == "auto"
    assert load_suite(root, postgres="local").settings.postgres == "local"


def test_an_invariant_may_have_prose_and_a_trailing_semicolon(jobs):
    text = "-- Note: see https://example.org\n-- description: Café; 100%\nselect 1 where false; -- done\n"
    [invariant, _] = load_suite(jobs({"invariants/a.sql": text})).invariants
    assert (invariant.description, invariant.query) == ("Café; 100%", "select 1 where false")
