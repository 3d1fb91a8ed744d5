"""Situations that races need and walks come upon only by chance: like rows, a limit's brink, the last children."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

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


def brinks(explorer: Explorer, ways: Sequence[Way]) -> Iterator[Way]:
    """Sends the last event of each of `ways` again and again, and yields ways to where it can apply only once more."""
    for way, find in product(ways, (_brink, _last_siblings)):
        with suppress(Unrunnable, _Broke):
            if not explorer.hung and explorer.begin(way.steps) and (brink := find(explorer)):
                yield brink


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


def _brink(explorer: Explorer) -> Way | None:
    *before, last = explorer.history
    if not isinstance(last.step, Send) or not _could_be_limited(explorer, last):
        return None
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
        if not _again(explorer, last.step, names).attempts[0].wrote:
            break
    else:
        return None
    if len(marks) == 2 and not supply:
        return None
    *steps, final = (record.step for record in explorer.history[: marks[-2] + 1])
    if not isinstance(final, Send) or not explorer.begin(steps):
        return None
    _supply(explorer, supply)
    return Way((*(record.step for record in explorer.history), apart(final, explorer.world.fresh)), None)


def _last_siblings(explorer: Explorer) -> Way | None:
    """The last child to end may have to end its parent, and two at once may each leave that to the other."""
    *before, last = explorer.history
    world, send = explorer.world, last.step
    if not (isinstance(send, Send) and (row := last.attempts[0].row) and not row.is_open):
        return None
    above = {*world.referred(row), *world.ancestors(row)}
    others = (other for other in world.playing(row.lifecycle) if other.is_open)
    siblings = [other.ref for other in others if above and above == {*world.referred(other), *world.ancestors(other)}]
    if not 0 < len(siblings) < HIGHEST_LIMIT:
        return None
    prepared = [r for r in before if row.ref not in r.born and any(row in a.effect.moves for a in r.attempts)]
    if not explorer.begin(record.step for record in before):
        return None
    action, finals = last.attempts[0].action, [send]
    # A claim takes whichever siblings it likes, and perhaps several.
    for sibling in siblings:
        if world.row(sibling).state not in action.sources or (action.holds and not world.row(sibling).handles):
            _supply(explorer, prepared, {row.ref: sibling})
    for sibling in siblings:
        held = handles_for(action, world.row(sibling), world)[-1:] if action.holds else []
        finals.append(send._replace(row=sibling, handle=held[0].ref if held else None))
    for final in finals[:-2]:
        _again(explorer, final, {})
    return None if explorer.broken else Way((*(r.step for r in explorer.history), apart(finals[-2], world.fresh)), None)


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
