import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError
from typer.testing import CliRunner

from statefence.cli import app
from statefence.suite.settings import Settings
from statefence.suite.spec import Spec

ROOT = Path(__file__).parents[2]
MODELS = {"spec": Spec, "settings": Settings}
SPEC = 'table = "t"\ncolumn = "c"\ninitial = "a"\n'
STATES = SPEC + 'states = ["a", "b"]\n'
EVENT = STATES + '[events.go]\nfrom = "a"\n'
WAIVER = '[[waivers]]\nrule = "walk/error"\nlifecycle = "job"\nreason = "r"\n'


@pytest.fixture(scope="module")
def validators():
    schemas = {kind: json.loads(CliRunner().invoke(app, ["json-schema", kind]).stdout) for kind in MODELS}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    return {kind: Draft202012Validator(schema) for kind, schema in schemas.items()}


def test_every_file_in_the_repository_is_valid(validators):
    specs = [*ROOT.glob("specs/*.toml"), *ROOT.glob("examples/*/specs/*.toml")]
    settings = list(ROOT.glob("examples/*/statefence.toml"))
    assert len(specs) > len(settings) > 5
    for kind, paths in (("spec", specs), ("settings", settings)):
        for path in paths:
            validators[kind].validate(tomllib.loads(path.read_text()))
    validators["settings"].validate(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["statefence"])


@pytest.mark.parametrize(
    ("kind", "text", "valid"),
    [
        ("spec", SPEC + 'states = { a = 0, b = true, c = "C" }', True),
        ("spec", SPEC + 'states = "a"', False),
        ("spec", SPEC + "states = { a = 0.5 }", False),
        ("spec", SPEC, False),
        ("spec", STATES + 'terminal = "b"', True),
        ("spec", STATES + "terminal = [1]", False),
        ("spec", STATES + 'termnal = "b"', False),
        ("spec", STATES + 'guard = "all"', False),
        ("spec", STATES + "writers = 0", False),
        ("spec", STATES + 'draft = ["initial"]', True),
        ("spec", STATES + 'draft = "initial"', False),
        ("spec", STATES + 'answers.a = { crash = "all", retry = ["refused"] }', True),
        ("spec", STATES + 'answers.a = { crash = "some" }', False),
        ("spec", STATES + 'children = [{ spec = "s", via = "id" }]', True),
        ("spec", STATES + 'children = [{ spec = "s", via = [] }]', False),
        ("spec", EVENT + 'to = "b"', True),
        ("spec", EVENT + 'to = ["a", "b"]', True),
        ("spec", EVENT + 'to = { a = "b" }', True),
        ("spec", EVENT + 'to = { a = ["a", "b"] }', True),
        ("spec", EVENT + "to = 1", False),
        ("spec", EVENT + 'ends = "b"', False),
        ("spec", EVENT + 'args = { x = [1, "a", { null = true }], y = { row = "job" }, z = { fresh = "int" } }', True),
        ("spec", EVENT + "args = { x = 1 }", False),
        ("spec", EVENT + 'args = { x = { fresh = "date" } }', False),
        ("spec", EVENT + 'refusals = 409\nsql = "select 1"', True),
        ("spec", EVENT + 'refusals = [409, "23"]\nsql = ["select 1"]', True),
        ("spec", EVENT + 'picks = "yes"', False),
        ("settings", 'schema = "a.sql"\ntimeout = 1.5', True),
        ("settings", 'schemas = "a.sql"', False),
        ("settings", "budget.steps = 0", False),
        ("settings", 'app.ready = "/"', False),
        ("settings", WAIVER + 'owner = "o"\nevent = ["a", "b"]\nerror = "23505"', True),
        ("settings", WAIVER, False),
    ],
)
def test_the_schema_agrees_with_the_loader(validators, kind, text, valid):
    data = tomllib.loads(text)
    assert validators[kind].is_valid(data) == valid
    if valid:
        MODELS[kind].model_validate(data)
    else:
        with pytest.raises(ValidationError):
            MODELS[kind].model_validate(data)
