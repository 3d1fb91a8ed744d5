"""The report for programs."""

import json
from dataclasses import asdict, fields
from typing import Any

from statefence.engine.events import Finished
from statefence.engine.reach import reach
from statefence.suite.errors import Place
from statefence.suite.findings import Finding
from statefence.suite.waivers import NARROWED_BY

FORMAT = 1
_OPTIONAL = (*NARROWED_BY, "trace", "trace_text", "rows")


def render(run: Finished) -> str:
    coverage = run.coverage
    report = {
        "format": FORMAT,
        "command": run.command,
        "verdict": run.verdict,
        "seed": run.seed,
        "shard": run.shard,
        "lifecycles": list(run.specs),
        "findings": [_finding(finding) | {"phase": phase.name} for phase in run.phases for finding in phase.findings],
        "waived": [_finding(w.finding) | {"owner": w.waiver.owner, "reason": w.waiver.reason} for w in run.waived],
        "undecided": [
            {"lifecycle": each.lifecycle, "message": each.message, "phase": phase.name, **_place(each.place)}
            for phase in run.phases
            for each in phase.undecided
        ],
        "error": run.error,
        "stats": {"steps": coverage.steps, "schedules": coverage.schedules, "seconds": round(coverage.seconds, 3)},
        "phases": [
            {
                "name": p.name,
                "seconds": round(p.seconds, 3),
                "steps": p.steps,
                "schedules": p.schedules,
                "complete": p.complete,
            }
            for p in run.phases
        ],
        "coverage": {
            name: asdict(reach(spec, coverage)) for name, spec in run.specs.items() if spec.table and coverage.stops
        },
        "reached": {
            f.name: sorted(value) for f in fields(coverage) if isinstance(value := getattr(coverage, f.name), frozenset)
        },
        "notes": [note.text for note in run.notes],
        "tables": [asdict(table) for table in run.tables],
    }
    return json.dumps(report, indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "lifecycle": finding.lifecycle,
        "message": finding.message,
        **{key: value for key in _OPTIONAL if (value := getattr(finding, key)) is not None},
        **_place(finding.place),
        "mend": finding.mend,
        "flaky": finding.flaky,
        "evidence": [asdict(table) for table in finding.evidence],
    }


def _place(place: Place | None) -> dict[str, Any]:
    return {key: value for key, value in asdict(place).items() if value} if place else {}
