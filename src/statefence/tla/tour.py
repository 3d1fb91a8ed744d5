"""Chooses few paths that together take every transition of a graph.

It plans as it goes, since the code may choose among transitions. A path takes new transitions for as long as one is
near; the next path starts with the shortest known way to a state that has some left.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import islice

import networkx as nx

from statefence.tla.graph import Graph, Transition

NEAR = 40
"""How many states a path looks through for a new transition before it ends."""
PATH_LENGTH = 150
"""The transitions that a path takes after its known way, so that its rows stay few."""
DETOURS = 3
"""How often the code may stray from the way to a state before the state is given up."""


class Tour:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.taken: set[Transition] = set()
        self._known: nx.DiGraph[int] = nx.DiGraph()
        self._untried: dict[int, list[Transition]] = {}
        self._arrivals: dict[int, tuple[int, Transition | None]] = {}
        """Per state, the length and the last transition of the shortest known way to it."""
        self._waiting: deque[int] = deque()
        self._visited: set[int] = set()
        self._detours: Counter[int] = Counter()

    def start_from(self, states: Iterable[int]) -> None:
        for state in states:
            self._reach(state, 0, None)

    def goal(self) -> int | None:
        """A state with untried transitions, or whose visit was cut short."""
        while self._waiting:
            state = self._waiting[0]
            if (self._untried[state] or state not in self._visited) and self._detours[state] < DETOURS:
                return state
            self._waiting.popleft()
        return None

    def way_to(self, state: int) -> list[Transition]:
        way = []
        while last := self._arrivals[state][1]:
            way.append(last)
            state = last.source
        return way[::-1]

    def path(self, goal: int, visit: Callable[[int], None], take: Callable[[Transition], Transition | None]) -> None:
        """Goes from the start through `goal`. `take` tries a transition, and says which was taken. Both may raise."""
        self._detours[goal] += 1
        for transition in self.way_to(goal):
            visit(transition.source)
            if take(transition) != transition:
                return
        self._detours[goal] -= 1
        state = goal
        for _ in range(PATH_LENGTH):
            visit(state)
            self._visited.add(state)
            if (wanted := self._next(state)) is None:
                return
            self._cross_off(wanted)
            if (taken := take(wanted)) is None:
                return
            self._cross_off(taken)
            self.taken.add(taken)
            self._known.add_edge(state, taken.target, transition=taken)
            self._reach(taken.target, self._arrivals[state][0] + 1, taken)
            state = taken.target

    def _cross_off(self, transition: Transition) -> None:
        if transition in self._untried[transition.source]:
            self._untried[transition.source].remove(transition)

    def _reach(self, state: int, length: int, by: Transition | None) -> None:
        if state not in self._untried:
            self._known.add_node(state)
            # Loops come first and ends last, as a path that has left a state may never come back.
            self._untried[state] = sorted(
                self._graph.leaving(state), key=lambda t: (t.target != state, -self._graph.edges.out_degree(t.target))
            )
            self._waiting.append(state)
        if state not in self._arrivals or length < self._arrivals[state][0]:
            self._arrivals[state] = length, by

    def _next(self, state: int) -> Transition | None:
        """An untried transition, or the first on the way to the nearest one."""
        if self._untried[state]:
            return self._untried[state][0]
        firsts: dict[int, Transition] = {}
        for source, target in islice(nx.bfs_edges(self._known, state), NEAR):
            firsts[target] = firsts.get(source) or self._known[source][target]["transition"]
            if self._untried[target]:
                return firsts[target]
        return None
