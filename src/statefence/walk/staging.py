"""Situations that races need and walks come upon only by chance: like rows, a limit's brink, the last children."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from statefence.steps.action import Action
from statefence.steps.attempt import Record
from statefence.steps.options import allowed_sends, handles_for
from statefence.steps.step import Ref, Send, Unrunnable, renamed
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Pair, apart

MOST_RIVALS = 5
HIGHEST_LIMIT = 12
"""That is looked for: on how often one event applies, or on how many rows take an edge."""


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


def brinks(explorer: Explorer, by_value: Sequence[Way], by_effect: Iterable[Way]) -> Iterator[Way]:
    """Ways to where the last event of a given way is the last that fits, the last of its kin, or has a row to spare."""
    plans = [(way, _brink) for way in by_value] + [(way, _crowded) for way in by_effect]
    plans += [(way, find) for way in by_value for find in (_last_siblings, _only_child)]
    for way, find in plans:
        with suppress(Unrunnable, _Broke):
            there = not explorer.broken and tuple(record.step for record in explorer.history) == way.steps
            if not explorer.hung and (there or explorer.begin(way.steps)) and isinstance(way.steps[-1], Send):
                yield from list(find(explorer, way.steps[-1]))


def at_the_limit(explorer: Explorer, pairs: Sequence[Pair]) -> list[Pair]:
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
    return [replace(pair, at_the_limit=True) for pair in alike[:MOST_RIVALS] + [*others.values()][:MOST_RIVALS]]


class _Broke(Exception):
    """A step broke a rule. The explorer has reported it."""


def _brink(explorer: Explorer, send: Send) -> Iterator[Way]:
    """Sends the event again and again, and goes back to where it can apply only once more."""
    *before, last = explorer.history
    if not _could_be_limited(explorer, last):
        return
    # An event that uses its row up needs another, made in the same way, for each repeat.
    used = [move.row.ref for move in last.attempts[0].own if move.edges and move.before]
    made = next((at for at, record in enumerate(before) if used and used[0] in record.born), len(before))
    supply = [record for record in before[made:] if record.step != "time"]
    marks = [len(before)]
    for _ in range(HIGHEST_LIMIT + 1):
        names = _supply(explorer, supply)
        marks.append(len(explorer.history))
        if used and not supply:
            names = _next_row(explorer, last.attempts[0].action, used[0])
        if not _again(explorer, send, names).attempts[0].wrote:
            break
    else:
        return
    *steps, final = (record.step for record in explorer.history[: marks[-2] + 1])
    if (len(marks) > 2 or supply) and isinstance(final, Send) and explorer.begin(steps):
        _supply(explorer, supply)
        yield _then(explorer, final)


def _crowded(explorer: Explorer, send: Send) -> Iterator[Way]:
    """An event that hands on to the next row in line has a second to choose from, should a rival take the first."""
    *before, last = explorer.history
    [attempt], world = last.attempts, explorer.world
    own = {move.row for move in attempt.own}
    others = (move.row for move in attempt.effect.moves.values() if move.edges and move.before)
    taken = [row for row in others if row not in own and own.isdisjoint(world.ancestors(row))]
    supply = [r for r in before if taken and any(taken[0] in each.effect.moves for each in r.attempts)]
    if supply and explorer.begin(record.step for record in before):
        _supply(explorer, supply)
        yield _then(explorer, send)


def _last_siblings(explorer: Explorer, send: Send) -> Iterator[Way]:
    """The last child to end may have to end its parent, and two at once may each leave that to the other."""
    (*before, last), world = explorer.history, explorer.world
    row, siblings, prepared = _kin(explorer)
    if not (row and explorer.begin(record.step for record in before)):
        return
    action, finals = last.attempts[0].action, [send]
    # A claim takes whichever siblings it likes, and perhaps several.
    for sibling in siblings:
        if world.row(sibling).state not in action.sources or (action.holds and not world.row(sibling).handles):
            _supply(explorer, prepared, {row: sibling})
    for sibling in siblings:
        held = handles_for(action, world.row(sibling), world)[-1:] if action.holds else []
        finals.append(send._replace(row=sibling, handle=held[0].ref if held else None))
    for final in finals[:-2]:
        _again(explorer, final, {})
    yield _then(explorer, finals[-2])


def _only_child(explorer: Explorer, send: Send) -> Iterator[Way]:
    """While it has open siblings, nothing that a child does can change what its parent may do."""
    row, siblings, prepared = _kin(explorer)
    if row is None:
        return
    life = [*prepared, explorer.history[-1]]
    for sibling in siblings[:-1]:
        _supply(explorer, life, {row: sibling})
    names = {row: siblings[-1]}
    for record in life:
        names = _supply(explorer, [record], names)
        if not explorer.broken:
            yield Way(tuple(each.step for each in explorer.history), siblings[-1])


def _kin(explorer: Explorer) -> tuple[Ref | None, list[Ref], list[Record]]:
    """A row that the last step has ended, its open siblings, and the steps that moved it since it was made."""
    (*before, last), world = explorer.history, explorer.world
    if (row := last.attempts[0].row) and not row.is_open and (above := {*world.referred(row), *world.ancestors(row)}):
        others = (other for other in world.playing(row.lifecycle) if other.is_open)
        siblings = [other.ref for other in others if above == {*world.referred(other), *world.ancestors(other)}]
        if 0 < len(siblings) < HIGHEST_LIMIT:
            moved = [r for r in before if row.ref not in r.born and any(row in a.effect.moves for a in r.attempts)]
            return row.ref, siblings, moved
    return None, [], []


def _then(explorer: Explorer, send: Send) -> Way:
    if explorer.broken:
        raise _Broke
    return Way((*(record.step for record in explorer.history), apart(send, explorer.world.fresh)), None)


def _could_be_limited(explorer: Explorer, record: Record) -> bool:
    """Only a `when` or an invariant can say that a limit was passed."""
    [attempt] = record.attempts
    watched = any(each.reads.any_of(attempt.wrote) for each in explorer.executor.watch.invariants)
    return bool(attempt.action.condition) or (watched and attempt.action.kind != "names")


def _next_row(explorer: Explorer, action: Action, used: Ref) -> dict[Ref, Ref]:
    """Where the rows come from the migrations, there is no making more."""
    waiting = [row.ref for row in explorer.world.playing(action.lifecycle) if row.state in action.sources]
    return {used: waiting[0]} if waiting else {}


def _supply(explorer: Explorer, records: Sequence[Record], given: Mapping[Ref, Ref] | None = None) -> dict[Ref, Ref]:
    """Takes the steps of `records` again, and returns the new name of each row and handle that they made."""
    names = dict(given or {})
    for record in records:
        if isinstance(record.step, Send):
            names |= zip(record.born, _again(explorer, record.step, names).born, strict=False)
    return names


def _again(explorer: Explorer, send: Send, names: dict[Ref, Ref]) -> Record:
    if explorer.broken:
        raise _Broke
    return explorer.do(renamed(apart(send, explorer.world.fresh), lambda ref: names.get(ref, ref)), learn=False)
