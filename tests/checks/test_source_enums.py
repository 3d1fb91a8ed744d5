"""The source phase finds contract enums by their shape, and compares each with its spec."""

from textwrap import dedent, indent

import pytest

from statefence.checks.source import check_source
from statefence.suite.errors import SuiteError
from statefence.suite.findings import Finding, Undecided
from statefence.suite.load import load_suite

SPEC = """
table = "job"
column = "state"
states = ["queued", "running", "done"]
initial = ["queued"]
terminal = ["done"]
[events.claim]
from = ["queued"]
to = "running"
[events.finish]
from = ["running"]
to = "done"
"""
ENUM = """
import enum
from enum import Enum, IntEnum, StrEnum, auto, nonmember

class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
"""
TABLE = "{S.QUEUED: {S.RUNNING}, S.RUNNING: {S.DONE}, S.DONE: set()}".replace("S.", "JobState.")
PLAIN = f"{ENUM}    def can_move_to(self, target): return target in TRANSITIONS[self]\nTRANSITIONS = {TABLE}\n"


@pytest.fixture
def results(write_suite):
    def run(code, spec=SPEC, settings='paths = ["app"]'):
        files = code if isinstance(code, dict) else {"app/jobs.py": code}
        root = write_suite({"statefence.toml": f"timeout = 5\n[source]\n{settings}", "specs/job.toml": spec, **files})
        return [result for result in check_source(load_suite(root)) if isinstance(result, Finding | Undecided)]

    return run


def inside(body, after=""):
    return ENUM + indent(dedent(body), "    ") + "\n" + dedent(after)


DJANGO = """
from django.db import models
from django.utils.translation import gettext_lazy as _

class Job(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")

    ALLOWED = {Status.QUEUED: [Status.RUNNING], Status.RUNNING: [Status.DONE]}
    state = models.CharField(choices=Status.choices)
"""
SHAPES = {
    "method and table": PLAIN,
    "camel case": PLAIN.replace("can_move_to", "canTransitionTo"),
    "async": PLAIN.replace("def can", "async def can"),
    "keyword": PLAIN.replace("self, target", "self, *, target"),
    "any logic": inside("""
        def can_become(self, target):
            match self:
                case JobState.QUEUED: return target is JobState.RUNNING
                case JobState.RUNNING: return target is JobState.DONE
            return False"""),
    "classmethod": inside(
        "@classmethod\ndef is_valid_transition(cls, old, new): return new in _T[old]", f"_T = {TABLE}"
    ),
    "property": inside("@property\ndef successors(self): return _T[self]", f"_T = {TABLE}"),
    "successors": inside("def allowed_transitions(self): return list(_T[self])", f"_T = {TABLE}"),
    "whole table": inside(f"@classmethod\ndef transitions(cls): return {TABLE}"),
    "static table": inside(f"@staticmethod\ndef transitions(): return {TABLE}"),
    "table alone": f"{ENUM}EDGES = {TABLE}",
    "wrapped table": f"{ENUM}from types import MappingProxyType\nS = JobState\nT = MappingProxyType({TABLE})",
    "table inside": inside("TRANSITIONS = nonmember({QUEUED: {RUNNING}, RUNNING: {DONE}})"),
    "private table inside": inside("__transitions = {QUEUED: {RUNNING}, RUNNING: {DONE}}"),
    "table attached": f"{ENUM}JobState.transitions = {TABLE}",
    "table of values": ENUM + 'TRANSITIONS = {"queued": ["running"], "running": ["done"]}',
    "pairs": ENUM + "S = JobState\nTRANSITIONS = {(S.QUEUED, S.RUNNING), (S.RUNNING, S.DONE)}",
    "events": ENUM + 'S = JobState\nTRANSITIONS = {(S.QUEUED, "claim"): S.RUNNING, (S.RUNNING, "end"): S.DONE}',
    "filled later": inside(
        "def can_move_to(self, target): return (self, target) in EDGES",
        """
        EDGES = set()
        def allow(old, new): EDGES.add((JobState(old), JobState(new)))
        allow("queued", "running")
        for old in ["running"]: allow(old, "done")
        """,
    ),
    "declared, then filled": ENUM + f"TRANSITIONS: dict[JobState, set[JobState]] = {{}}\nTRANSITIONS.update({TABLE})",
    "integers": PLAIN.replace("(StrEnum)", "(enum.IntEnum)")
    .replace('"queued"', "auto()")
    .replace('"running"', "auto()")
    .replace('"done"', "auto()"),
    "carried by members": """
from enum import Enum
class JobState(Enum):
    QUEUED = "queued", ["running"]
    RUNNING = "running", ["done"]
    DONE = "done", []
    def __init__(self, _, successors): self.successors = successors
""",
    "named by its states": PLAIN.replace("JobState", "Progress"),
    "django": DJANGO,
    "module that cannot be imported": f"import not_installed\nraise SystemExit(not_installed.go())\n{PLAIN}",
    "saved on Windows": "\ufeff# Zoë\n" + PLAIN.replace("\n", "\r\n"),
    "module named as one of Python's": {"app/__init__.py": "", "app/enum.py": PLAIN},
    "mixin": {
        "app/__init__.py": "",
        "app/base.py": "import enum as e\nclass Base(str, e.Enum):\n    def may_go(s, t): return t in s.table()[s]",
        "app/jobs.py": "from .base import Base as B\n"
        + inside(f"def table(self): return {TABLE}").replace("(StrEnum)", "(B)"),
    },
    "table in another module": {
        "app/states.py": ENUM,
        "app/rules.py": f"from app.states import *\nprint('noise')\nTRANSITIONS = {TABLE}",
    },
    "table imported late": {
        "app/states.py": inside("""
            def can_move_to(self, target):
                from app.rules import T
                return target in T.get(self, ())""").replace("(StrEnum)", "(Enum)"),
        "app/rules.py": f"from app.states import JobState\nT = {TABLE}",
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_exactly_its_edges(results, shape):
    [finding] = results(SHAPES[shape], SPEC.replace('from = ["running"]', 'from = ["queued"]'))
    assert (finding.rule, finding.lifecycle) == ("source/edges-differ", "job")
    assert finding.message.endswith(" allows running -> done. Only specs/job.toml lists queued -> done.")


def test_an_enum_that_agrees_is_quiet(results):
    assert results(PLAIN) == []


@pytest.mark.parametrize(
    "code",
    [
        ENUM,
        inside("def next(self): return JobState.DONE"),
        inside("def moves(self): return 3"),
        inside("def is_before(self, other: 'JobState') -> bool: return True"),
        ENUM + "TRANSITION_LABELS = {JobState.QUEUED: 'queued', JobState.DONE: 'done'}",
        ENUM + "NO_TRANSITION = {JobState.DONE}",
        ENUM + "PREDECESSORS = {JobState.DONE: {JobState.RUNNING}}",
        "import enum\nclass Role(enum.Enum):\n    ADMIN = 1\n    USER = 2\nIMPLIES = {Role.ADMIN: {Role.USER}}",
        "import enum\nclass Piece(enum.Enum):\n    KING = 1\n    def can_move_to(self, square): return square.x < 8",
        "class Piece:\n    KING = 1\n    def can_move_to(self, square): return True",
    ],
)
def test_other_code_is_no_contract(results, code):
    assert results(code) == []


def test_a_contract_needs_a_spec(results):
    [finding] = results(PLAIN.replace("JobState", "Door").replace('"queued"', '"a"').replace('"done"', '"b"'))
    assert (finding.rule, finding.lifecycle, str(finding.place)) == ("source/no-spec", "door", "app/jobs.py:5")


def test_a_second_enum_cannot_borrow_the_spec_of_the_first(results):
    [finding] = results({"app/a.py": PLAIN.replace("JobState", "MailState"), "app/b.py": PLAIN})
    assert (finding.rule, finding.lifecycle) == ("source/no-spec", "mail_state")


def test_a_spec_can_name_its_enum(results):
    code = {"app/a.py": PLAIN.replace("JobState", "MailState"), "app/b.py": PLAIN}
    [finding] = results(code, f'enum = "app.a:MailState"{SPEC}')
    assert (finding.rule, finding.lifecycle) == ("source/no-spec", "job_state")


def test_a_named_enum_without_transitions_has_its_states_compared(results):
    [finding] = results(ENUM + '    LOST = "lost"', f'enum = "app.jobs:JobState"{SPEC}')
    assert (finding.rule, finding.message) == ("source/states-differ", "Only JobState has LOST = 'lost'.")


def test_a_stored_value_that_differs_is_found(results):
    [finding] = results(PLAIN.replace('"done"', '"finished"'))
    assert finding.message == "Only JobState has DONE = 'finished'. Only specs/job.toml has done."


@pytest.mark.parametrize(("codes", "rules"), [("012", []), ("102", ["source/states-differ"])])
def test_integer_codes_must_be_those_of_the_spec(results, codes, rules):
    code = PLAIN.replace("(StrEnum)", "(IntEnum)")
    for name, number in zip(("queued", "running", "done"), codes, strict=True):
        code = code.replace(f'"{name}"', number)
    spec = SPEC.replace('["queued", "running", "done"]', "{ queued = 0, running = 1, done = 2 }")
    assert [finding.rule for finding in results(code, spec)] == rules


def test_an_enum_needs_no_member_for_a_deleted_row(results):
    code = ENUM.replace('    DONE = "done"\n', "") + "TRANSITIONS = {JobState.QUEUED: {JobState.RUNNING}}"
    assert results(code, f'gone = "done"{SPEC}') == []


@pytest.mark.parametrize(("stays", "count"), [("self is target", 0), ("self is target is self.RUNNING", 1)])
def test_a_self_edge_counts_unless_every_state_has_one(results, stays, count):
    assert len(results(PLAIN.replace("return target", f"return {stays} or target"))) == count


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        (PLAIN.replace(", JobState.DONE: set()", ""), "can_move_to raised KeyError"),
        (SHAPES["table of values"].replace('["done"]', '["dnoe"]'), "TRANSITIONS names 'dnoe', which is no member"),
    ],
)
def test_a_contract_that_forgets_or_misspells_a_state(results, code, fault):
    [finding] = results(code)
    assert finding.rule == "source/broken-contract"
    assert fault in finding.message


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("from not_installed import TRANSITIONS\n" + PLAIN.partition("TRANSITIONS =")[0], "not_installed"),
        ("import os\n" + PLAIN.replace("return target", "return os._exit(3) or target"), "status 3"),
        ("def make():" + indent(PLAIN, "    "), "inside a function"),
    ],
)
def test_a_contract_that_cannot_be_evaluated_is_no_pass(results, code, why):
    [result] = results(code)
    assert isinstance(result, Undecided)
    assert why in result.message


def test_nothing_is_read_where_no_code_is_named(write_suite):
    root = write_suite({"statefence.toml": "", "specs/job.toml": SPEC, "app/jobs.py": "not python"})
    assert list(check_source(load_suite(root))) == []


@pytest.mark.parametrize("paths", ["src", "src/**/*.py", ".", "shop", "shop.jobs", "src/shop/jobs.py"])
def test_ways_to_name_code(results, paths):
    code = {"src/shop/__init__.py": "", "src/shop/jobs.py": PLAIN + "JobState.x = 1", ".venv/bad.py": "not python!"}
    [finding] = results(code, 'enum = "shop.jobs:JobState"' + SPEC.replace('to = "done"', ""), f'paths = ["{paths}"]')
    assert finding.rule == "source/edges-differ"


@pytest.mark.parametrize("pattern", ["old", "app/old", "app/old/", "**/old/*.py", "b*.py"])
def test_excluded_code_is_not_read(results, pattern):
    code = {"app/jobs.py": PLAIN, "app/old/bad.py": "not python!"}
    assert results(code, settings=f'paths = ["app"]\nexclude = ["{pattern}"]') == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"settings": 'paths = ["ap"]'}, "statefence.toml:3 .* Did you mean 'app'"),
        ({"settings": 'paths = ["specs"]'}, "holds no Python file"),
        ({"code": "x = 1\ndef (:"}, "app/jobs.py:2: Python 3.\\d+ cannot parse"),
        ({"code": "x = '\0'"}, "cannot parse"),
        ({"spec": f'enum = "app.jobs:JobStat"{SPEC}'}, "specs/job.toml:1 .* Did you mean 'app.jobs:JobState'"),
        ({"spec": f'enum = "app.jobs"{SPEC}'}, "is not an enum"),
    ],
)
def test_mistakes_name_their_place(results, given, message):
    with pytest.raises(SuiteError, match=message):
        results(**{"code": PLAIN, **given})
