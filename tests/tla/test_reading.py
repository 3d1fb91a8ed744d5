"""Our readers of values, comments and TLC's messages, and the choice of paths."""

from contextlib import suppress
from decimal import Decimal

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.tla.behaviour import counterexample
from statefence.tla.columns import value_of
from statefence.tla.graph import Graph
from statefence.tla.models import uncommented
from statefence.tla.output import Output
from statefence.tla.tour import Tour
from statefence.tla.values import Function, ModelValue, parse, show

QUICK = settings(derandomize=True, database=None, max_examples=60, deadline=None)
ATOMS = st.booleans() | st.integers() | st.text('a"\\\n{é', max_size=4) | st.sampled_from(["w1", "1x"]).map(ModelValue)
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.frozensets(inner, max_size=3)
        | st.lists(inner, max_size=3).map(Function.sequence)
        | st.dictionaries(inner, inner, max_size=3).map(lambda pairs: Function(frozenset(pairs.items())))
    ),
    max_leaves=8,
)


@QUICK
@given(VALUES)
def test_a_value_reads_back(value):
    assert parse(show(value)) == value


@QUICK
@given(st.lists(st.sampled_from(["<<", ">>", "{", "}", "[", "]", "(", ")", ",", "1", "..", "a", '"', "|->", ":>"])))
def test_other_text_is_refused_or_reads_back(tokens):
    with suppress(ValueError):
        value = parse(" ".join(tokens))
        assert parse(show(value)) == value


@pytest.mark.parametrize(
    ("a", "b"), [("1..3", "{3,\n 2, 1}"), ("<<7, 8>>", "(2 :> 8 @@ 1 :> 7)"), ("[a |-> -1]", '("a" :> -1)')]
)
def test_spellings_of_one_value(a, b):
    assert parse(a) == parse(b)


@QUICK
@given(st.lists(st.sampled_from(["(*", "*)", "\\*", '"', "\n", "x", " "])).map("".join))
def test_comments_give_way_to_blanks(text):
    assert all(
        new in (old, " ") and (new == "\n") == (old == "\n") for old, new in zip(text, uncommented(text), strict=True)
    )


def test_comments_nest_and_spare_strings():
    assert uncommented('a (* " (* b *) c *) "(* \\*" \\* (* d\ne').split() == ["a", '"(*', '\\*"', "e"]


@pytest.mark.parametrize(
    ("rows", "model", "equal"),
    [
        ([("w1",)], "w1", True),
        ([(Decimal(2),)], "2", True),
        ([], "0", False),
        ([(1,), (1,)], "1", False),
        ([], "{}", True),
        ([(2,), (1,)], "{1, 2}", True),
        ([(2,), (1,)], "<<1, 2>>", False),
        ([(1, "a")], '{<<1, "a">>}', True),
        ([(2, "b"), (1, "a")], '<<"a", "b">>', True),
        ([(1, "a"), (1, "b")], '<<"a">>', False),
        ([(1, "a"), (1, "a")], '<<"a">>', False),
        ([("w1", [2, 1])], "(w1 :> {1, 2})", True),
        ([({"n": 1, "s": []},)], "<<[n |-> 1, s |-> {}]>>", True),
        ([({"n": 1},)], "[n |-> 1]", True),
    ],
)
def test_rows_as_values(rows, model, equal):
    assert (value_of(rows, parse(model)) == parse(model)) is equal


@QUICK
@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from("ab")), min_size=8, max_size=40))
def test_a_tour_takes_every_transition_on_connected_paths(edges):
    graph = Graph(nx.MultiDiGraph([(0, 0, "a", {}), *((*edge, {}) for edge in edges)]))
    tour, visited, at = Tour(graph), set(), [0]

    def take(transition):
        assert transition.source == at[-1]
        at.append(transition.target)
        return transition

    tour.start_from([0])
    while (goal := tour.goal()) is not None:
        at.append(0)
        tour.path(goal, visited.add, take)
    assert visited == {0} | nx.descendants(graph.edges, 0)
    assert tour.taken == {transition for state in visited for transition in graph.leaving(state)}


def printed(*messages, status=0):
    return Output("".join(f"@!@!@STARTMSG {c}:{s} @!@!@\n{t}\n@!@!@ENDMSG {c} @!@!@\n" for c, s, t in messages), status)


def test_the_wording_of_newer_releases():
    """They give an action's arguments, group digits, and may report coverage more than once."""
    output = printed(
        (2217, 4, "1: <Initial predicate>\nx = 0"),
        (2217, 4, '2: <Take(w1,"a") line 6, col 1 to line 6, col 9 of module M>\nx = 1'),
        (2772, 0, "<Take(w1) line 6, col 1 to line 6, col 4 of module M>: 0:0"),
        (2772, 0, "<Take(w2) line 6, col 1 to line 6, col 4 of module M>: 0:3"),
        (2772, 0, "<I!Drop line 7, col 1 to line 7, col 4 of module M>: 0:0"),
        (2200, 0, "Progress(7) at 2025-01-01: 9,000 states generated, 1,234 distinct states found, 0 states left"),
    )
    assert counterexample(output)[0].rows[1] == ("2", 'Take(w1,"a")', "x", "0", "1")
    assert (output.never_enabled, output.states, output.depth) == (["I!Drop"], 1234, 7)


def test_only_a_whole_success_is_one():
    success, finished = (2193, 0, "No error"), (2186, 0, "Finished")
    assert printed(success, finished).completed
    assert not printed(success).completed
    assert not printed(finished).completed
    assert not printed(success, finished, status=1).completed
    assert not printed(success, (9999, 1, "A kind of error that is new to us"), finished).completed
