"""What one run of a writer does, as data that Hypothesis draws and shrinks."""

from dataclasses import dataclass
from typing import Literal, get_args

from hypothesis import strategies as st

SOURCES = ("a", "b", "c")
KEYS = (1, 2, 3)

Fate = Literal["skipped", "unselected", "success", "failed", "broken", "unflushed"]
"""A dataset that is `broken` fails in the middle of a write. One that is `unflushed` is left to the run's end."""
Ending = Literal["commit", "abort", "failed commit"]
Stages = tuple[tuple[int, ...], ...]
"""The keys that each stage writes. No key stands twice."""


@dataclass(frozen=True)
class Load:
    """What a run does with one dataset."""

    fate: Fate
    stages: Stages = ()
    discarded: Stages = ()
    """An earlier pass, which a reset discards."""


Plan = tuple[Load, ...]
FULL: Plan = tuple(Load("success", (KEYS[:2],)) for _ in SOURCES)

_PASSES: list[Stages] = [((3,),), ((1,), (3,)), ((2, 3),), ((3,), (1, 2)), ((2,), ()), ((),)]

# Hypothesis favours the first choice of each list and repeats itself. One flat choice keeps few examples varied.
_LOADS = [
    Load(fate, stages, discarded) if fate not in ("skipped", "unselected") else Load(fate)
    for discarded in ((), ((1, 3),))
    for stages in _PASSES
    for fate in get_args(Fate)
]
plans: st.SearchStrategy[Plan] = st.tuples(*[st.sampled_from(_LOADS)] * len(SOURCES))
endings: st.SearchStrategy[Ending] = st.sampled_from(["commit", "abort", "commit", "failed commit"])

TOUR: tuple[tuple[Plan, Ending], ...] = (
    ((Load("success", ((1,), (3,))), Load("failed", ((2, 3),)), Load("skipped")), "commit"),
    ((Load("success", ((2,),), ((1, 3),)), Load("broken", ((3,),), ((1, 3),)), Load("unselected")), "commit"),
    ((Load("unselected"), Load("unflushed", ((3,),)), Load("success", ((3,),))), "abort"),
    ((Load("success", ((),)), Load("unselected"), Load("unflushed", ((1,),))), "failed commit"),
)
"""Runs that meet each promise once, so that no seed misses a plain fault."""
