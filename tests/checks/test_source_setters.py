"""The source phase refuses lifecycle setters, and holds their waivers to one owner per field."""

from textwrap import dedent

import pytest

from statefence.checks.source import check_source
from statefence.suite.errors import SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import load_suite
from statefence.suite.waivers import stale

SPEC = """
states = ["open", "done"]
initial = ["open"]
terminal = ["done"]
events.finish = { from = ["open"], to = "done" }
"""
STATES = """
from enum import StrEnum
class JobState(StrEnum):
    OPEN = "open"
    DONE = "done"
    def can_move_to(self, target): return (self, target) == ("open", "done")
class Colour(StrEnum):
    RED = "red"
"""
IMPORTS = """
import typing as t
from typing import *
from typing import Optional as Maybe
import app.states
from . import states as s
from .states import JobState, Colour, JobState as Renamed
"""


@pytest.fixture
def check(write_suite):
    """The findings that no waiver covers, and the stale waivers."""

    def run(code, *waivers):
        settings = '[source]\npaths = ["app"]\n' + "".join(
            f'[[waivers]]\nrule = "source/setter"\nlifecycle = "job"\nowner = "team {number}"\nreason = "Old."\n'
            + (f'field = "{field}"\n' if field else "")
            for number, field in enumerate(waivers)
        )
        files = {"app/__init__.py": "", "app/states.py": STATES, "app/jobs.py": IMPORTS + dedent(code)}
        suite = load_suite(write_suite({"statefence.toml": settings, "specs/job.toml": SPEC, **files}))
        found = [result for result in check_source(suite) if isinstance(result, Finding)]
        return [
            *(finding for finding in found if not suite.waiver_of(finding)),
            *stale(suite.waivers, found, ["source"]),
        ]

    return run


def test_every_way_to_write_the_type(check):
    types = [
        *("JobState", "Renamed", "s.JobState", "app.states.JobState", "'JobState'", "JobState | None"),
        *("'Maybe[Renamed]'", "Optional['JobState']", "t.Union[str, JobState]", "Annotated[JobState, 1]"),
        *("Literal[JobState.DONE]", "Alias", "Either", "Quoted", "Bound", "New"),
    ]
    code = """
Alias = JobState
Either = Optional[Alias]
Quoted: TypeAlias = "JobState | None"
Bound = TypeVar("Bound", bound=JobState)
New = NewType("New", JobState)
class Job:
"""
    found = check(code + "".join(f"    def set_f{n}(self, value: {kind}): ...\n" for n, kind in enumerate(types)))
    assert [finding.field for finding in found] == [f"Job.f{n}" for n in range(len(types))]
    assert {(finding.rule, finding.lifecycle) for finding in found} == {("source/setter", "job")}


def test_every_form_of_setter(check):
    found = check("""
        T = TypeVar("T")
        U = TypeVar("U")
        class Camel:
            async def setState(self, why: str, *, to: JobState): ...
        class Bare:
            def set(self, value: JobState): self._state = value
        class Property:
            @property
            def state(self) -> JobState: ...
            @state.setter
            def state(self, value): ...
        class OldProperty:
            def _put(self, value: JobState): ...
            state = property(None, _put)
        class Untyped:
            def __init__(self): self._state = JobState.OPEN
            def set_status(self, value): self._state = value
        class Converts:
            def set_state(self, value: str): self.state = JobState(value)
        class Django(models.Model):
            state = models.CharField(choices=JobState.choices)
            def set_state(self, value): self.state = value
        class Base(Generic[U, T]):
            def set_state(self, value: T | None): ...
        class Middle(Base[int, U]): ...
        class Bound(Middle[JobState]): ...
        class Heir(Bound): ...
        class OtherArgument(Base[JobState, Colour]): ...
        class Lifecycle(Protocol):
            def can_move_to(self, target): ...
        class AnyLifecycle:
            def set_state(self, value: Lifecycle): ...
    """)
    classes = ["Camel", "Bare", "Property", "OldProperty", "Untyped", "Converts", "Django", "Bound", "AnyLifecycle"]
    assert [finding.field for finding in found] == [f"{name}.state" for name in classes]


def test_what_is_no_lifecycle_setter(check):
    code = """
        Loop = Optional["Loop"]
        class Job:
            state: JobState
            def settle(self, to: JobState): ...
            def setup(self, start: JobState): ...
            def setUp(self, start: JobState): ...
            def settings_for(self, state: JobState): ...
            def move(self, to: JobState): ...
            def set_colour(self, colour: Colour): ...
            def set_name(self, name): self.name = name
            def set_filter(self, states: list[JobState], test: Callable[[JobState], bool], kind: type[JobState]): ...
            def set_label(self, label: Literal["JobState"], odd: "not python", loop: Loop): ...
            def set_done(self): self.state = JobState.DONE
    """
    assert check(code) == []


SETTER = "class Job:\n    state: JobState\n    def set_state(self, to: JobState): ...\n"
TWO = SETTER + "    def set_next(self, to: JobState): ...\n"


@pytest.mark.parametrize("field", ["Job.state", "state", "app.jobs:Job.state", "app.jobs.Job.state", None])
def test_a_waiver_accepts_a_setter(check, field):
    assert check(SETTER, field) == []


def test_a_waiver_covers_only_its_field(check):
    assert [finding.field for finding in check(TWO, "Job.state")] == ["Job.next"]


@pytest.mark.parametrize(
    ("waivers", "message"), [([None], "fits several"), (["Job.state", "state"], "waived already, by team 0")]
)
def test_one_owner_per_field(check, waivers, message):
    with pytest.raises(SuiteError, match=message):
        check(TWO, *waivers)


@pytest.mark.parametrize(
    ("code", "is_stale"),
    [
        ("class Job:\n    state: str", False),
        ("class Job:\n    def __init__(self): self._state = Colour.RED", False),
        ("class Job:\n    state: Colour\n    def set_state(self, to: Colour): ...", False),
        (SETTER, False),
        ("class Job:\n    state: JobState", True),
        ("class Job:\n    state: Mapped['JobState | None']", True),
        ("class Job:\n    state = Column(Enum(JobState))", True),
        ("class Job:\n    def __init__(self, state: JobState): self.state = state", True),
        ("T = TypeVar('T')\nclass Base(Generic[T]):\n    state: T\nclass Job(Base[JobState]): ...", True),
        ("class Job:\n    name: str", True),
    ],
)
def test_a_waiver_lasts_until_its_field_uses_the_contract_and_has_no_setter(check, code, is_stale):
    assert [finding.rule for finding in check(code, "Job.state")] == ["waiver/stale"] * is_stale
