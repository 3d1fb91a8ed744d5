"""Situations that races need and walks come upon only by chance.

Each function starts at the end of a way, whose last step it is given, and yields others that end with a like event.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from statefence.steps.action import Action
from statefence.steps.attempt import Record
from statefence.steps.options import handles_for, variants
from statefence.steps.step import Ref, Send, renamed
from statefence.steps.world import Row
from statefence.walk.corpus import Way, literals
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import apart

BACKLOG = 5
HIGHEST_LIMIT = 12
"""That is looked for: on how often one event applies, or on how many rows take an edge."""


class Broke(Exception):
    """A step broke a rule. The explorer has reported it."""


def brink(explorer: Explorer, send: Send) -> Iterator[Way]:
    """Sends the event again and again, and goes back to where one more fits, or two more tip the balance."""
    *before, last = explorer.history
    action = last.attempts[0].action
    if not _could_be_limited(explorer, last):
        return
    # An event that uses its row up needs another, made in the same way, for each repeat.
    used = [move.row.ref for move in last.attempts[0].own if move.edges and move.before]
    made = next((at for at, record in enumerate(before) if used and used[0] in record.born), len(before))
    supply = [record for record in before[made:] if record.step != "time"]
    others = variants(action, last.attempts[0].row, last.attempts[0].handle, explorer.world)
    sends = [send, *islice(others if action.choices and not used else (), HIGHEST_LIMIT)]
    repeats, varied = [(len(before), last)], False
    for _ in range(HIGHEST_LIMIT + 1):
        names = _supply(explorer, supply)
        if used and not supply:
            names = _next_row(explorer, action, used[0])
        tries = (_again(explorer, each, names) for each in (sends if len(repeats) == 1 or varied else sends[:1]))
        if (record := next((each for each in tries if each.attempts[0].wrote), None)) is None:
            break
        # One value may be allowed only once, as one voter is.
        varied |= isinstance(record.step, Send) and literals(record.step) != literals(send)
        repeats.append((len(explorer.history) - 1, record))
    steps = [record.step for record in explorer.history]
    fits = [repeats[-1][0]] if record is None and (len(repeats) > 1 or supply) else []
    tips = [at for (at, one), (_, other) in pairwise(repeats) if not _edges(other) <= _edges(one)][:1]
    for at in dict.fromkeys(fits + tips):
        if isinstance(final := steps[at], Send) and explorer.begin(steps[:at]):
            _supply(explorer, supply)
            yield _then(explorer, final)


def backlog(explorer: Explorer, send: Send) -> Iterator[Way]:
    """Code that picks may work in chunks, and treat the later ones differently."""
    *before, last = explorer.history
    [attempt] = last.attempts
    if attempt.action.kind != "picks" or attempt.action.event.sql or not attempt.own:
        return
    life = _life(attempt.own[0].row, before)
    if life and explorer.begin(record.step for record in before):
        for _ in range(BACKLOG):
            _supply(explorer, life)
        if "time" in (record.step for record in before):
            explorer.do("time", learn=False)
        yield _then(explorer, send)


def side_by_side(explorer: Explorer, send: Send) -> Iterator[Way]:
    """Two rows that were made with different arguments may want the same value, or two locks in opposite order."""
    *before, last = explorer.history
    [attempt], world = last.attempts, explorer.world
    life = _life(attempt.row, before)
    if not (send.row and life and send.row in life[0].born and isinstance(life[0].step, Send)):
        return
    updated = Counter(change.table for change in attempt.effect.changes if change.old)
    locks_several = max(updated.values(), default=0) > 1
    if not (locks_several or (send.args and attempt.action.reads)):
        return
    maker = life[0].attempts[0]
    choices = list(islice(variants(maker.action, maker.row, maker.handle, world), HIGHEST_LIMIT))
    for choice in choices:
        if explorer.begin(record.step for record in before) and (born := _again(explorer, choice, {}).born):
            _supply(explorer, life[1:], dict(zip(life[0].born, born, strict=False)))
            yield _then(explorer, send)


def crowded(explorer: Explorer, send: Send) -> Iterator[Way]:
    """An event that hands on to the next row in line has a second to choose from, should a rival take the first."""
    *before, last = explorer.history
    [attempt], world = last.attempts, explorer.world
    own = {move.row for move in attempt.own}
    others = (move.row for move in attempt.effect.moves.values() if move.edges and move.before)
    taken = [row for row in others if row not in own and own.isdisjoint(world.ancestors(row))]
    supply = _life(taken[0], before) if taken else []
    if supply and explorer.begin(record.step for record in before):
        _supply(explorer, supply)
        yield _then(explorer, send)


def last_siblings(explorer: Explorer, send: Send) -> Iterator[Way]:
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


def only_child(explorer: Explorer, send: Send) -> Iterator[Way]:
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
            moved = [record for record in _life(row, before) if row.ref not in record.born]
            return row.ref, siblings, moved
    return None, [], []


def _life(row: Row | None, history: Sequence[Record]) -> list[Record]:
    """The steps that made or changed `row`."""
    return [record for record in history if any(row in attempt.effect.moves for attempt in record.attempts)]


def _then(explorer: Explorer, send: Send) -> Way:
    if explorer.broken:
        raise Broke
    return Way((*(record.step for record in explorer.history), apart(send, explorer.world.fresh)), None)


def _could_be_limited(explorer: Explorer, record: Record) -> bool:
    """Only a `when` or an invariant can say that a limit was passed, or that a count was overlooked."""
    [attempt] = record.attempts
    watched = any(each.reads.any_of(attempt.wrote) for each in explorer.executor.watch.invariants)
    uses_its_row = attempt.action.kind == "names" and any(move.edges for move in attempt.own)
    return bool(attempt.action.condition) or (watched and not uses_its_row)


def _edges(record: Record) -> set[tuple[str, str]]:
    return {edge for move in record.attempts[0].effect.moves.values() for edge in move.edges}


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
        raise Broke
    return explorer.do(renamed(apart(send, explorer.world.fresh), lambda ref: names.get(ref, ref)), learn=False)
