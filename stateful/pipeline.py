"""The pipeline's one loop: which calls a writer gets, and what the pipeline remembers, whatever fails."""

import json
from collections import UserDict
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from models.writer.contract import Dataset
from models.writer.files import FileWriter
from models.writer.pipeline import Pipeline
from models.writer.stages import chain, copy

SOURCES = ("a", "b")
STARTED_AT = datetime(2020, 1, 1, tzinfo=UTC)
FATES = ("changed", "unchanged", "unselected", "redone", "failed", "flush raises")
FAULTS = (None, "open", "select", "commit", "abort", "record")
TOUR = [
    (("changed", "changed"), None),
    (("unchanged", "redone"), None),
    (("unselected", "failed"), None),
    (("unchanged", "flush raises"), None),
    *((fates, fault) for fates in (("changed", "changed"), ("unselected", "unselected")) for fault in FAULTS),
]


class Fault(Exception):
    pass


class Provenance(UserDict):
    broken = False

    def __setitem__(self, source, version):
        if self.broken:
            raise Fault("record")
        super().__setitem__(source, version)


class Recorder:
    """A writer, and its own run, that lists the calls which it gets."""

    def __init__(self, fates, fault):
        self.fates, self.fault, self.calls = fates, fault, []

    def open_run(self, context):
        self.context = context
        self.note("open", context.run_id, context.started_at)
        return self

    def write(self, dataset, items):
        self.note("write", dataset.source, list(items))

    def reset(self, dataset):
        self.note("reset", dataset.source)

    def flush(self, dataset, outcome):
        self.note("flush", dataset.source, outcome)
        if self.fates[dataset.source] == "flush raises":
            raise Fault("flush")

    def commit(self):
        self.note("commit", sorted(self.context.selected_sources()))

    def abort(self, error):
        self.note("abort")

    def note(self, *call):
        self.calls.append(call)
        if self.fault == call[0]:
            raise Fault(self.fault)


@settings(max_examples=5, stateful_step_count=10)
class PipelineRuns(RuleBasedStateMachine):
    lifecycles = ("writer_run",)

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.versions = dict.fromkeys(SOURCES, 0)
        self.provenance = Provenance()
        self.held = {}
        """The version of each source that the destination is sure to hold."""

    @initialize()
    def tour(self):
        for fates, fault in TOUR:
            self.run(fates, fault)

    @rule(fates=st.tuples(*[st.sampled_from(FATES)] * len(SOURCES)), fault=st.none() | st.sampled_from(FAULTS))
    def run(self, fates, fault):
        fates = {source: fate for source, fate in zip(SOURCES, fates, strict=True) if fate != "unselected"}
        for source, fate in fates.items():
            self.versions[source] += fate != "unchanged"
        datasets = [Dataset(source, str(self.versions[source])) for source in fates]
        writer, raised = Recorder(fates, fault), None
        self.provenance.broken = fault == "record"
        try:
            self.pipeline(datasets, fates, writer).run("run", STARTED_AT)
        except Fault as error:
            raised = str(error)
        calls, error = self.expect(datasets, fates, fault)
        assert writer.calls == calls, f"The writer got {writer.calls}, not {calls}."
        assert raised == error, f"The pipeline raised the fault {raised!r}, not {error!r}."
        assert self.provenance == self.held, f"The provenance is {self.provenance}, not {self.held}."

    def pipeline(self, datasets, fates, writer):
        def select():
            yield from datasets
            if writer.fault == "select":
                raise Fault("select")

        def reader(name, *failing):
            def read(dataset):
                if fates[dataset.source] in failing:
                    raise Fault(name)
                return [f"{name} {dataset.version}"]

            return SimpleNamespace(read=read)

        scratch = FileWriter(Path(self.folder.name), json.dumps, json.loads)
        stages = [
            chain(copy(reader("chained")), scratch, lambda items: map(str.upper, items)),
            copy(reader("endpoint", "redone", "failed")),
        ]
        return Pipeline(select, stages, writer, [copy(reader("dump", "failed"))], self.provenance)

    def expect(self, datasets, fates, fault):
        """The calls and the fault that the run must give. It brings `held` up to date."""
        calls, succeeded = [("open", "run", STARTED_AT)], {}
        if fault == "open":
            return calls, fault
        for dataset in (dataset for dataset in datasets if self.held.get(dataset.source) != dataset.version):
            source, version, fate = dataset.source, dataset.version, fates[dataset.source]
            self.held.pop(source, None)
            calls.append(("write", source, [f"CHAINED {version}"]))
            calls.append(
                ("reset", source) if fate in ("redone", "failed") else ("write", source, [f"endpoint {version}"])
            )
            calls += [("write", source, [f"dump {version}"])] if fate == "redone" else []
            calls.append(("flush", source, "failed" if fate == "failed" else "success"))
            succeeded |= {} if fate in ("failed", "flush raises") else {source: version}
        if fault == "select" or not datasets:
            return [*calls, ("abort",)], fault if fault in ("select", "abort") else None
        self.held = {source: version for source, version in self.held.items() if source in fates}
        calls.append(("commit", sorted(fates)))
        if fault == "commit":
            return [*calls, ("abort",)], fault
        if fault == "record" and succeeded:
            return calls, fault
        self.held |= succeeded
        return calls, None

    def teardown(self):
        self.folder.cleanup()
