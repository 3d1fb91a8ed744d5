"""Compares what a run reached with what the specs declare."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from statefence.suite.coverage import Coverage
from statefence.suite.findings import Table, Undecided
from statefence.suite.spec import Spec

QUESTIONS = ("crash", "replay", "retry")
Edge = tuple[str, str, str]
"""The event, the old state and the new one."""


@dataclass(frozen=True)
class Reach:
    covered: list[Edge]
    missed: list[Edge]
    illegal: list[Edge]
    missed_states: list[str]


def reach(spec: Spec, coverage: Coverage) -> Reach:
    seen = {edge[1:] for edge in coverage.edges if edge[0] == spec.name}
    anyhow = {edge[1:] for edge in seen}
    declared = [(name, *edge) for name, event in spec.events.items() for edge in event.edges]
    # An edge with no driver of its own is taken by some other event.
    covered = [edge for edge in declared if (edge in seen if spec.events[edge[0]].driven else edge[1:] in anyhow)]
    illegal = sorted(edge for edge in seen if edge[1:] not in spec.edges and edge[2] in spec.states)
    states = [state for state in spec.states if (spec.name, state) not in coverage.states]
    return Reach(covered, [edge for edge in declared if edge not in covered], illegal, states)


def coverage_table(specs: Iterable[Spec], coverage: Coverage) -> Iterator[Table]:
    rows = []
    for spec in (spec for spec in specs if spec.table):
        found = reach(spec, coverage)
        gaps = [f"state {state}" for state in found.missed_states]
        gaps += [f"{event} {old} -> {new}" for event, old, new in found.missed]
        gaps += [
            f"an end from {state} ({_why_unfinished(spec, state)})"
            for name, state in sorted(coverage.unfinished)
            if name == spec.name
        ]
        states = f"{len(spec.states) - len(found.missed_states)}/{len(spec.states)}"
        rows.append(
            (spec.name, states, f"{len(found.covered)}/{len(found.covered) + len(found.missed)}", "; ".join(gaps))
        )
    if rows and coverage.stops:
        yield Table(tuple(rows), ("lifecycle", "states", "edges", "not reached"), "Coverage")


def answers_table(specs: Iterable[Spec], coverage: Coverage) -> Iterator[Table]:
    answers: dict[tuple[str, str, str], list[str]] = {}
    for lifecycle, state, question, answer in sorted(coverage.answers):
        answers.setdefault((lifecycle, state, question), []).append(answer)
    raced = {lifecycle for lifecycle, phase, _ in coverage.stops if phase == "race"}
    rows = tuple(
        (spec.name, state, *(", ".join(answers.get((spec.name, state, q), ["not reached"])) for q in QUESTIONS))
        for spec in specs
        if spec.table and spec.name in raced
        for state in spec.states
    )
    if rows:
        yield Table(rows, ("lifecycle", "state", *QUESTIONS), "Crashes, replays and retries")


def untested(specs: Iterable[Spec], coverage: Coverage) -> Iterator[Undecided]:
    for spec in specs:
        for name, event in spec.events.items():
            if event.driven and (spec.name, name) not in coverage.applied:
                yield Undecided(
                    spec.name,
                    f"The event {name} never once applied, so nothing about it was tested. See that some event "
                    "creates the rows and handles that it needs, that 'args' has values with which it can succeed, "
                    "and that 'clock' lists the times that it waits for.",
                    spec.place("events", name),
                )


def _why_unfinished(spec: Spec, state: str) -> str:
    onward = any(event.driven and event.to and state in event.from_ for event in spec.events.values())
    return "budget spent" if onward else "a crash leaves rows there, and no event with a driver leads on"
