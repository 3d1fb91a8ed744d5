"""Adds to the ways that races start from, and chooses the rivals in each staged scene."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from statefence.steps.options import allowed_sends
from statefence.steps.step import Send, Unrunnable
from statefence.walk.corpus import Way, literals
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Matchmaker, Pair, apart
from statefence.walk.scenes import Broke, backlog, brink, crowded, last_siblings, only_child, side_by_side

MOST_RIVALS = 5


def make_twins(explorer: Explorer, lifecycle: str) -> None:
    """Teaches the corpus each kind of row made twice, and then picked."""
    system = explorer.executor.system
    picking = [action for action in system.actions_of(lifecycle) if action.kind == "picks"]
    for way in list(explorer.corpus.of("event", lifecycle).values()):
        if isinstance(last := way.steps[-1], Send) and system.actions[last.event].kind == "creates":
            for action in picking:
                if (
                    not explorer.hung
                    and explorer.begin(way.steps)
                    and not explorer.do(apart(last, explorer.world.fresh)).findings
                ):
                    for send in list(islice(allowed_sends(action, None, explorer.world), 1)):
                        explorer.do(send)


def second_times(explorer: Explorer, matchmaker: Matchmaker, ways: Sequence[Way]) -> list[Way]:
    """Where the last event of a way writes again if it is sent again, but takes another way through its code."""
    found = []
    for way in ways:
        with suppress(Unrunnable):
            if (once := matchmaker.stage(way)) and not any(move.edges for move in once[1].attempt.own):
                again = Way((*way.steps, once[1].attempt.send), way.row)
                if (twice := matchmaker.stage(again)) and twice[1].attempt.wrote and twice[1].path != once[1].path:
                    found.append(again)
    return found


def staged_pairs(
    explorer: Explorer, matchmaker: Matchmaker, by_value: Sequence[Way], by_effect: Iterable[Way]
) -> list[Pair]:
    plans = [(way, find) for way in by_value for find in (brink, backlog, last_siblings, only_child, side_by_side)]
    pairs = []
    for way, find in [*plans, *((way, crowded) for way in by_effect)]:
        with suppress(Unrunnable, Broke):
            there = not explorer.broken and tuple(record.step for record in explorer.history) == way.steps
            if not explorer.hung and (there or explorer.begin(way.steps)) and isinstance(way.steps[-1], Send):
                choose = _on_another_row if find is side_by_side else partial(_at_the_limit, explorer)
                for staged in list(find(explorer, way.steps[-1])):
                    pairs += [replace(pair, staged=True) for pair in choose(matchmaker.pairs(staged))]
    return pairs


def _on_another_row(pairs: Sequence[Pair]) -> list[Pair]:
    same = (p for p in pairs if (p.rival.event, literals(p.rival)) == (p.sends[0].event, literals(p.sends[0])))
    return [pair for pair in same if pair.rival.row != pair.sends[0].row][-1:]


def _at_the_limit(explorer: Explorer, pairs: Sequence[Pair]) -> list[Pair]:
    """Of the pairs at a brink, those where the event meets its like, or another that the same limit may hold for."""
    actions, rules = explorer.executor.system.actions, [each.reads for each in explorer.executor.watch.invariants]
    alike, others = [], dict[str, Pair]()
    # A rival on the same row would only lose to the event, so those on other rows go first.
    for pair in sorted(pairs, key=lambda pair: pair.rival.row == pair.sends[0].row):
        rival, wrote = actions[pair.rival.event], pair.first.attempt.wrote
        tables = [rival.lifecycle.table.oid] if rival.lifecycle else []
        if rival is pair.first.attempt.action:
            alike.append(pair)
        elif not rival.reads.isdisjoint(wrote) or any(rule.any_of(wrote) and rule.any_of(tables) for rule in rules):
            others.setdefault(rival.name, pair)
    return alike[:MOST_RIVALS] + [*others.values()][:MOST_RIVALS]
