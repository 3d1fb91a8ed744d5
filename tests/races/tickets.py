"""A suite of one small lifecycle, whose `take` and `void` each test writes in its own way."""

from pathlib import Path
from tempfile import TemporaryDirectory

from statefence.engine.session import Session, Unit
from statefence.postgres.template import build_template
from statefence.steps.play import play, start_playing
from statefence.steps.step import Ref, Send
from statefence.steps.trace import Trace
from statefence.suite.findings import Finding, Undecided
from statefence.suite.load import load_suite

CLIENTS = Path(__file__).parent / "clients"
SCHEMA = """
create table ticket (id serial primary key, state text not null default 'open');
create table counter (id int primary key, n int not null default 0);
insert into counter values (1), (2), (3);
"""
SPEC = """
table = "ticket"
column = "state"
states = ["open", "taken", "void"]
initial = ["open"]
terminal = ["taken", "void"]
damage = "stuck-work"
events.issue = {{ creates = "open", sql = "insert into ticket default values" }}
events.take = {{ from = "open", to = "taken", {take} }}
events.void = {{ from = "open", to = "void", {void} }}
"""
VOID = '''sql = "update ticket set state = 'void' where id = :id and state = 'open'"'''
ISSUE = Send("ticket.issue")
TAKE, VOID_IT = (Send(f"ticket.{event}", Ref("ticket", 1)) for event in ("take", "void"))


def suite_files(code="", take='call = "desk:take"', void=VOID, schema="", settings="", more=None):
    return {
        "statefence.toml": f'schema = ["schema.sql"]\nbudget = {{ steps = 20, schedules = 16 }}\n{settings}',
        "schema.sql": SCHEMA + schema,
        "specs/ticket.toml": SPEC.format(take=take, void=void),
        "desk.py": code,
        **(more or {}),
    }


def written(files, stack):
    """A temporary folder that holds `files`, for use outside pytest."""
    root = Path(stack.enter_context(TemporaryDirectory()))
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


class Bench:
    def __init__(self, server, root, stack):
        suite = load_suite(root)
        self.database = build_template(server, suite)
        stack.callback(server.drop, self.database)
        self.session = Session(suite, self.database, stack, races=True)
        self.executor = self.session.executor

    def results(self, seed=1, lifecycle="ticket"):
        return self.session.results(Unit("race", lifecycle, seed))

    def explore(self, seed=1, lifecycle="ticket", *, first=False):
        """What the `race` phase finds, or cannot decide."""
        found = []
        for result in self.results(seed, lifecycle):
            if isinstance(result, Finding | Undecided):
                found.append(result)
                if first:
                    break
        return found

    def play(self, *steps):
        """The record of the last step that ran."""
        return play(lambda thorough: start_playing(self.executor), steps)[-1]

    def replay(self, finding):
        return rules(self.play(*Trace.loads(finding.trace_text, "trace").steps).findings)


def rules(findings):
    return {finding.rule for finding in findings}


def lines(record):
    """What each actor of an overlap did, as `0 update ...`."""
    return [f"{actor} {' '.join(text.split())}" for actor, text in record.entries[0].lines]
