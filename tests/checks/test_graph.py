import pytest

from statefence.checks.graph import check_graph
from statefence.checks.rigor import rigor_table
from statefence.suite.load import load_suite

SPEC = {
    "table": '"job"',
    "column": '"state"',
    "states": '["new", "run", "done"]',
    "initial": '"new"',
    "terminal": '"done"',
    "events.start": '{ from = "new", to = "run", sql = "select 1" }',
    "events.end": '{ from = "run", to = "done" }',
}
NO_EVENTS = {"events.start": None, "events.end": None}
LOOP = {"terminal": "[]", "events.again": '{ from = "done", to = "new" }'}
CASES = {
    "sound": ({}, []),
    "no table of transitions": (NO_EVENTS, []),
    "unreachable": ({"events.start": '{ from = "new", to = "done" }'}, ["unreachable"]),
    "no initial": ({"initial": "[]"}, ["no-initial"]),
    "dead end": ({"events.end": '{ from = "new", to = "done" }'}, ["dead-end"]),
    "no edge without to": (
        {"events.end": '{ from = "new", to = "done" }', "events.beat": '{ from = ["run", "done"] }'},
        ["dead-end"],
    ),
    "trapped": (
        {"events.end": '{ from = "new", to = "done" }', "events.beat": '{ from = "run", to = "run" }'},
        ["no-way-out"],
    ),
    "exit from an end": ({"events.undo": '{ from = "done", to = "new" }'}, ["terminal-exit"]),
    "self-edge of an end": ({"events.undo": '{ from = "done", to = "done" }'}, ["terminal-exit"]),
    "operator leaves an end": ({"events.undo": '{ from = "done", to = "new", operator = true }'}, []),
    "only an operator goes on": ({"events.end": '{ from = "run", to = "done", operator = true }'}, []),
    "late start": ({"events.make": '{ creates = "run" }'}, ["bad-start"]),
    "a start that its event goes on from": ({"events.make": '{ creates = ["new", "run"] }'}, []),
    "no end": (LOOP, ["no-terminal"]),
    "blank reason": ({**LOOP, "continuing": '" "'}, ["no-terminal"]),
    "continuing": ({**LOOP, "continuing": '"It reconnects."'}, []),
    "continuing with an end": ({"continuing": '"It reconnects."'}, ["continuing"]),
    "continuing with no exit": ({"terminal": "[]", "continuing": '"It reconnects."'}, ["dead-end"]),
    "writers without a table": ({**NO_EVENTS, "writers": "2"}, ["rigor"]),
    "writers with a table": ({"writers": "2"}, []),
    "damage without a table": ({**NO_EVENTS, "damage": '"trust"'}, ["rigor"]),
    "damage without a driver": ({"damage": '"tenancy"'}, ["rigor"]),
    "damage and by_parent": (
        {"damage": '"trust"', "events.end": '{ from = "run", to = "done", by_parent = true }'},
        [],
    ),
}


@pytest.fixture
def load(write_suite):
    def load(changes, **files):
        spec = "\n".join(f"{key} = {value}" for key, value in {**SPEC, **changes}.items() if value)
        return load_suite(write_suite({"statefence.toml": "", "specs/job.toml": spec, **files}))

    return load


@pytest.mark.parametrize("case", CASES)
def test_rules(load, case):
    changes, expected = CASES[case]
    suite = load(changes)
    assert [finding.rule for finding in check_graph(suite.specs["job"])] == [f"graph/{r}" for r in expected]


@pytest.mark.parametrize(
    ("changes", "files", "levels"),
    [
        (NO_EVENTS, {}, ("1", "1")),
        ({"damage": '"data-loss"'}, {}, ("3", "2")),
        ({"writers": "3"}, {"invariants/late.sql": "select 1 from job"}, ("2", "2, 5")),
        ({}, {"tla/Job.tla": "", "tla/Job.cfg": ""}, ("1", "2, 4")),
        ({}, {"tla/Other.tla": "", "tla/Other.cfg": ""}, ("1", "2")),
    ],
)
def test_levels(load, changes, files, levels):
    suite = load(changes, **files)
    assert rigor_table(suite, suite.specs.values()).rows == (("job", *levels),)
