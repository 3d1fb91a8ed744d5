"""What a lifecycle's spec declares and no walk has reached yet."""

from typing import NamedTuple

from statefence.steps.action import Action
from statefence.walk.explorer import Explorer


class Goal(NamedTuple):
    """To have one of `actions` take a row out of `state` in a way that has not been seen."""

    lifecycle: str
    state: str
    actions: tuple[Action, ...]


def unapplied(explorer: Explorer) -> set[str]:
    known = {feature[1:3] for feature in explorer.corpus.ways if feature[0] == "event"} | explorer.applied
    return {a.name for a in explorer.cast.actions_of(explorer.cast.focus) if (a.spec.name, a.short) not in known}


def goals(explorer: Explorer) -> list[Goal]:
    system, ways = explorer.executor.system, explorer.corpus.ways
    taken = {feature[1:5] for feature in ways if feature[0] == "event"}
    sent_from = {feature[:3] for feature in taken}
    edges = {feature[1:] for feature in ways if feature[0] == "edge"}
    found = []
    for name in sorted(explorer.cast.focus & system.lifecycles.keys()):
        lifecycle = system.lifecycles[name]
        movers = explorer.cast.closers(lifecycle)
        for short, event in lifecycle.spec.events.items():
            if action := system.actions.get(f"{name}.{short}"):
                states = [old for old, new in event.edges if (name, short, old, new) not in taken]
                states += [state for state in event.from_ if (name, short, state) not in sent_from]
                found += [Goal(name, state, (action,)) for state in dict.fromkeys(states)]
            elif movers:
                found += [Goal(name, old, movers) for old, new in event.edges if (name, old, new) not in edges]
    return found
