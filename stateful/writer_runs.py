"""What the writers promise beyond the shared contract."""

import json
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from models.writer.contract import Dataset, Outcome, RunContext
from models.writer.files import FileWriter
from statefence import Walk

DATASET = Dataset("https://example.org/a")


@settings(max_examples=5, stateful_step_count=20)
class BusyRunKeepsItsLock(Walk):
    lifecycles = ("writer_run",)

    def after_step(self, step):
        if step.applied and step.event in ("writer_run.write", "writer_run.flush", "writer_run.reset"):
            lease = "select leased_until > now() from writer_lock where run_id = %s"
            [(renewed,)] = self.conn.execute(lease, [step.row.values["id"]])
            assert renewed, "A run that is at work has a lapsed lease, so it can be robbed."


@settings(max_examples=5, stateful_step_count=5)
class TwoFileRunsAtOnce(RuleBasedStateMachine):
    """Files have no lock. The last run to finish wins, and wins whole."""

    lifecycles = ("writer_run",)

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.writer = FileWriter(Path(self.folder.name), json.dumps, json.loads)

    @rule(order=st.permutations(["one", "two"]), flushed=st.booleans())
    def overlap(self, order, flushed):
        runs = {name: self.writer.open_run(RunContext(name, datetime.now(UTC), set)) for name in ("one", "two")}
        for name, run in runs.items():
            run.write(DATASET, [name])
        for name in order:
            if flushed:
                runs[name].flush(DATASET, Outcome.SUCCESS)
            runs[name].commit()
            assert list(self.writer.read(DATASET)) == [name], "A commit did not publish just its own run's file."

    def teardown(self):
        self.folder.cleanup()
