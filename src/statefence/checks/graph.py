"""The `graph` phase: what a spec's transition table shows by itself."""

from collections.abc import Iterable, Iterator

import networkx as nx

from statefence.checks.rigor import check_rigor
from statefence.suite.findings import Finding, Result
from statefence.suite.spec import Spec


def check_graph(spec: Spec) -> Iterator[Result]:
    yield from _ends(spec)
    # A spec without events claims no transition table. Whether it needs one is a matter of rigor.
    if spec.events:
        graph: nx.DiGraph[str] = nx.DiGraph(sorted(spec.edges))
        graph.add_nodes_from(spec.states)
        yield from _events(spec, graph)
        yield from _paths(spec, graph)
    yield from check_rigor(spec)


def _ends(spec: Spec) -> Iterator[Finding]:
    if not spec.initial:
        yield _finding(spec, "no-initial", "No state is initial.", "List where a row starts in 'initial'.", "initial")
    if spec.terminal and spec.continuing is not None:
        message = f"The lifecycle is declared continuing, yet ends in {', '.join(spec.terminal)}."
        yield _finding(spec, "continuing", message, "Remove 'continuing', or empty 'terminal'.", "continuing")
    elif not spec.terminal and not (spec.continuing or "").strip():
        message = "No state is terminal, and no reason is given."
        mend = "List the ends in 'terminal', or say in 'continuing' why the lifecycle never ends."
        yield _finding(spec, "no-terminal", message, mend, "terminal" if spec.continuing is None else "continuing")


def _events(spec: Spec, graph: "nx.DiGraph[str]") -> Iterator[Finding]:
    for name, event in spec.events.items():
        # An event may go on to move the row that it has made.
        onward = _reach(graph, (state for state in event.creates if state in spec.initial))
        if spec.initial and (late := [state for state in event.creates if state not in onward]):
            message = f"{name} creates a row in {', '.join(late)}, which is not initial."
            mend = "Create the row in an initial state, or add the state to 'initial'."
            yield _finding(spec, "bad-start", message, mend, "events", name, "creates", event=name)
        if event.to and not event.operator and (ended := [state for state in event.from_ if state in spec.terminal]):
            message = f"{name} is an exit from {', '.join(ended)}, which is terminal."
            mend = (
                "Take the state out of 'from' or out of 'terminal'. "
                "Leave out 'to' if the event keeps the state, or set operator = true if a person intervenes."
            )
            yield _finding(spec, "terminal-exit", message, mend, "events", name, "from", event=name)


def _paths(spec: Spec, graph: "nx.DiGraph[str]") -> Iterator[Finding]:
    reached = _reach(graph, spec.initial)
    if spec.initial and (lost := [state for state in spec.states if state not in reached]):
        message = f"No path from an initial state leads to {', '.join(lost)}."
        yield _finding(spec, "unreachable", message, "Add the event that leads there, or remove the state.", "states")
    dead = [state for state in spec.states if state not in spec.terminal and not graph.out_degree(state)]
    if dead:
        message = f"No event leaves {', '.join(dead)}, which is not terminal."
        yield _finding(spec, "dead-end", message, "Add the event that leaves it, or list it in 'terminal'.", "states")
    # A state that leads to a dead end is mended with it.
    ending = _reach(graph.reverse(), [*spec.terminal, *dead])
    if spec.terminal and (trapped := [state for state in spec.states if state not in ending]):
        message = f"No terminal state can be reached from {', '.join(trapped)}."
        yield _finding(spec, "no-way-out", message, "Add an event that leads from there to an end.", "states")


def _reach(graph: "nx.DiGraph[str]", starts: Iterable[str]) -> set[str]:
    return {state for layer in nx.bfs_layers(graph, list(starts)) for state in layer}


def _finding(spec: Spec, what: str, message: str, mend: str, *key: str, event: str | None = None) -> Finding:
    place = spec.place(*key)
    return Finding(rule=f"graph/{what}", lifecycle=spec.name, message=message, mend=mend, place=place, event=event)
