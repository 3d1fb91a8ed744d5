import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.steps.step import Fault, Fresh, Overlap, Ref, Send, argument
from statefence.steps.trace import Trace
from statefence.suite.errors import SuiteError

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=60)
NAMES = st.text(min_size=1, max_size=5)
REFS = st.builds(Ref, NAMES, st.integers(1, 99))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
KEYS = st.sampled_from(["format", "steps", "event", "row", "args", "let", "overlap", "fault", "schedule", "at", "date"])
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
VALUES = JSON.map(argument) | REFS | st.builds(Fresh, st.just("uuid"), st.integers(1, 9)) | st.datetimes() | st.dates()
ARGS = st.dictionaries(NAMES, VALUES, max_size=3).map(lambda args: tuple(args.items()))
SENDS = st.builds(Send, NAMES, st.none() | REFS, st.none() | REFS, ARGS)
FAULTS = st.none() | st.builds(Fault, st.sampled_from(["cut", "lose"]), st.just(0), st.integers(0, 9))
OVERLAPS = st.builds(
    Overlap,
    st.lists(SENDS, min_size=1, max_size=3).map(tuple),
    st.tuples(st.integers(0, 2)),
    FAULTS,
    st.none() | st.integers(0, 9),
)

FORMAT_1 = """{
  "format": 1,
  "rule": "race/open-child",
  "lifecycle": "job",
  "message": "job 1 is cancelled, but its child step 1 is still open.",
  "steps": [
    {"event": "job.enqueue", "args": {"lane": "a", "key": {"fresh": "uuid 1"}, "tags": {"value": [1]}}},
    {"let": "time"},
    {"overlap": [{"event": "step.add", "args": {"job_id": {"row": "job 1"}}}], "schedule": [0], "fault": {"kind": "cut", "actor": 0, "at": 1}},
    {"event": "job.finish", "row": "job 1", "handle": "lease 1"}
  ]
}
"""  # noqa: E501


@QUICK
@given(st.lists(SENDS | OVERLAPS | st.sampled_from(["time", "settle", "recover"]), max_size=4), st.text())
def test_a_trace_reads_back_as_it_was_written(steps, message):
    trace = Trace("walk/error", "job", message, tuple(steps))
    assert Trace.loads(trace.dumps(), "t.json") == trace


@QUICK
@given(st.lists(st.dictionaries(KEYS, JSON, max_size=3) | JSON, max_size=3))
def test_any_json_is_read_or_refused_by_its_file(steps):
    try:
        assert len(Trace.loads(json.dumps({"format": 1, "steps": steps}), "t.json").steps) == len(steps)
    except SuiteError as error:
        assert str(error).startswith("t.json: Cannot read step")


def test_format_1_opens_whole():
    assert Trace.loads(FORMAT_1, "t.json").dumps() == FORMAT_1


def test_a_fresh_value_is_the_same_in_every_release():
    assert [Fresh(kind, 1).value for kind in ("int", "text", "uuid")] == [
        10001,
        "f1",
        "db1baa7e-76cb-4c5c-a4ab-ac08c5dfc219",
    ]


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(SuiteError, match="Upgrade statefence"):
        Trace.loads('{"format": 2, "steps": []}', "t.json")
