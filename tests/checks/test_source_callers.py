"""The source phase holds a restricted constructor, method or function to its named callers."""

import json

import pytest

from statefence.checks.source import check_source
from statefence.suite.errors import SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import load_suite

TENANT = """
class Workspace:
    @classmethod
    def create(cls) -> "Workspace":
        return cls()
    def mark_purged(self): ...
class Trial(Workspace):
    def mark_purged(self): super().mark_purged()
class Document:
    def mark_purged(self): ...
def erase(): ...
"""
IMPORTS = """
import functools, os
import app.tenant as t
from app import Exported, tenant
from .tenant import Document, Trial, Workspace, Workspace as W, erase as wipe
"""


@pytest.fixture
def callers_of(write_suite):
    def run(target, code, allowed=("app.tenant:Workspace.create",)):
        restrict = f'[[source.restrict]]\ntarget = "{target}"\ncallers = {json.dumps(allowed)}'
        files = {
            "statefence.toml": f'[source]\npaths = ["app"]\n{restrict}',
            "specs/workspace.toml": 'states = ["a"]\ninitial = ["a"]',
            "app/__init__.py": "from .tenant import Workspace as Exported",
            "app/tenant.py": TENANT,
            "app/web/views.py": IMPORTS.replace("from .", "from ..") + code,
        }
        return [result for result in check_source(load_suite(write_suite(files))) if isinstance(result, Finding)]

    return run


@pytest.mark.parametrize(
    "code",
    [
        *("Workspace()", "W()", "t.Workspace()", "tenant.Workspace()", "Exported()", "Trial()", "Workspace[int]()"),
        *("Make = W\nMake()", "functools.partial(W)", "object.__new__(W)", "W.__new__(W)", "f = lambda: W()"),
        "def f():\n    from app.tenant import Workspace as Local\n    return Local()",
        "def f(made=W()): ...",
        "def f(kind=W): return kind()",
        "def f(old: W): return type(old)()",
        "class Heir(Trial):\n    @classmethod\n    def make(klass): return klass()",
        "class Heir(Trial):\n    def copy(self): return self.__class__()",
    ],
)
def test_ways_to_call_a_constructor(callers_of, code):
    [finding] = callers_of("app.tenant:Workspace", code)
    assert (finding.rule, finding.lifecycle, finding.place.file) == ("source/caller", "workspace", "app/web/views.py")


@pytest.mark.parametrize(
    "code",
    [
        *("W.create()", "isinstance(1, W)", "def f(w: W) -> W: ...", "Document()", "# W()\n'W()'"),
        "def f(W): return W()",
        "def f():\n    class Workspace: ...\n    return Workspace()",
        "class Other:\n    @classmethod\n    def make(cls): return cls()",
    ],
)
def test_what_calls_no_constructor(callers_of, code):
    assert callers_of("app.tenant:Workspace", code) == []


@pytest.mark.parametrize(
    "code",
    [
        *("W.mark_purged(x)", "W.create().mark_purged()", "later = W.create().mark_purged"),
        "def f(w: 'Trial | None'): w.mark_purged()",
        "def f(w): w.mark_purged()",
        "def f(w): getattr(w, 'mark_purged')()",
        "def f(document: W): document.mark_purged()",
        "def f(rows):\n    for row in rows: row.mark_purged()",
        "def f(w: W | Document): w.mark_purged()",
        "class Heir(W):\n    def close(self): self.mark_purged()",
        "class Service:\n    def __init__(self, w: W): self.w = w\n    def go(self): self.w.mark_purged()",
    ],
)
def test_ways_to_call_a_method(callers_of, code):
    [finding] = callers_of("app.tenant:Workspace.mark_purged", code)
    assert (finding.rule, finding.lifecycle) == ("source/caller", "workspace")


@pytest.mark.parametrize(
    "code",
    [
        *("Document().mark_purged()", "os.mark_purged()", "def f(d: Document): d.mark_purged()"),
        "def f(old_document): old_document.mark_purged()",
        "def load() -> Document: ...\nd = load()\nd.mark_purged()",
        "class Other:\n    def go(self): self.mark_purged()",
    ],
)
def test_a_method_of_another_class_is_free(callers_of, code):
    assert callers_of("app.tenant:Workspace.mark_purged", code) == []


@pytest.mark.parametrize(
    ("caller", "refused"),
    [
        *((name, 0) for name in ("app", "app.web", "app.web.views", "app.web.views:View", "app.web.views.View.get")),
        *((name, 1) for name in ("app.tenant", "app.web.views:View.get_all", "app.web.views:Vie")),
    ],
)
def test_a_caller_includes_what_lies_within_it(callers_of, caller, refused):
    code = "class Vie: ...\nclass View:\n    def get_all(self): ...\n    def get(self):\n        def inner(): wipe()"
    assert len(callers_of("app.tenant:erase", code, [caller])) == refused


@pytest.mark.parametrize(
    ("target", "caller", "message"),
    [
        ("app.tenant:Workspce", "app", "statefence.toml:4 .* Did you mean 'app.tenant:Workspace'"),
        ("app.tenant:Workspace.purged", "app", "Did you mean 'app.tenant:Workspace.mark_purged'"),
        ("app.tenant:Workspace", "app.tenant:Workspace.creat", "toml:5 .* Did you mean 'app.tenant:Workspace.create'"),
        ("app.tenant", "app", "is a module"),
    ],
)
def test_an_unknown_name_offers_the_nearest(callers_of, target, caller, message):
    with pytest.raises(SuiteError, match=message):
        callers_of(target, "", [caller])
