"""What the writers promise beyond the shared contract."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import psycopg
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from models.writer.blue_green import BlueGreenWriter
from models.writer.contract import Dataset, Document, Outcome, RunContext
from models.writer.files import FileWriter
from models.writer.in_place import InPlaceWriter
from models.writer.lock import steal

DATASET = Dataset("https://example.org/a")


@settings(max_examples=3, stateful_step_count=2)
class BusyRunKeepsItsLock(RuleBasedStateMachine):
    lifecycles = ("writer_run",)

    @rule(kind=st.sampled_from([BlueGreenWriter, InPlaceWriter]), outcome=st.sampled_from(Outcome))
    def work_slowly(self, kind, outcome):
        with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as conn:
            run = kind(conn, "slow").open_run(RunContext(str(uuid4()), datetime.now(UTC), set))
            for work, args in ((run.write, [[Document("1", "text")]]), (run.reset, []), (run.flush, [outcome])):
                conn.execute("update writer_lock set leased_until = now() - interval '1 second'")
                work(DATASET, *args)
                assert not steal(conn, "slow"), f"A run was robbed just after its {work.__name__}."
            run.abort(InterruptedError())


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
