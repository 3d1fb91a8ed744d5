"""Drives one row, with nothing beside it, through as many rounds as its counters allow."""

from collections.abc import Iterator

from statefence.steps.step import Fresh, Ref, Send, Step
from statefence.suite.findings import Result
from statefence.walk.corpus import Corpus
from statefence.walk.explorer import Explorer
from statefence.walk.frontier import Frontier

KINDS_OF_ROW = 2
STEPS_PER_ROW = 400


def rounds(explorer: Explorer, lifecycle: str) -> Iterator[Result]:
    """In the survey other rows get in the way, as an older job does at a claim."""
    survey = explorer.corpus
    for steps in _creations(explorer, lifecycle):
        explorer.corpus = Corpus()
        if not explorer.hung and explorer.begin(steps):
            yield from Frontier(explorer, alone=True).expand(until=explorer.steps + STEPS_PER_ROW)
    explorer.corpus = survey


def _creations(explorer: Explorer, lifecycle: str) -> list[tuple[Step, ...]]:
    """The shortest way to create a row, with the arguments of the rows that the survey drove furthest."""
    corpus, actions = explorer.corpus, explorer.executor.system.actions
    counts = sorted(corpus.of("count", lifecycle), key=lambda feature: -feature[3])
    ways = sorted((way.steps for way in corpus.of("event", lifecycle).values()), key=len)
    made = []
    for origin in list(dict.fromkeys(feature[5] for feature in counts if feature[5] is not None))[:KINDS_OF_ROW]:
        for *before, last in ways:
            action = actions[last.event] if isinstance(last, Send) else None
            if action and action.kind == "creates" and len(action.choices) == len(origin) and isinstance(last, Send):
                values = iter(origin)
                args = tuple((name, v if type(v) in (Ref, Fresh) else next(values)) for name, v in last.args)
                if all(value in action.choices[name] for name, value in args if name in action.choices):
                    made.append((*before, last._replace(args=args)))
                    break
    return made
