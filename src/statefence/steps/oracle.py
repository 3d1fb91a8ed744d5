"""Judges one event against its spec: the edges that it took, whether it should have applied, and its errors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from statefence.steps.attempt import Attempt, Situation
from statefence.steps.effect import Move
from statefence.steps.system import System
from statefence.steps.world import DELETED, Row, World
from statefence.suite.findings import Finding


def judge(attempt: Attempt, situation: Situation, world: World, system: System) -> list[Finding]:
    """The rules that `attempt` broke, the most telling first."""
    findings = [] if attempt.outcome.status == "ok" else [*errors(attempt)]
    if situation.stale:
        findings += _stale_handle(attempt, situation)
    if attempt.own:
        findings += _own_paths(attempt, situation)
    if moves := attempt.effect.moves:
        findings += edges(moves.values(), attempt)
        if list(moves.values()) != attempt.own:
            findings += _other_rows(attempt, world)
    findings += _answer(attempt, situation, system)
    return findings


def applied(attempt: Attempt, situation: Situation) -> bool:
    """Whether the event did its work, as opposed to being refused or finding nothing to do."""
    if attempt.outcome.status != "ok":
        return False
    if attempt.action.kind == "names":
        return attempt.allowed(situation) or bool(attempt.wrote)
    if attempt.action.kind == "rowless":
        return True
    return bool(attempt.own or (attempt.wrote and not attempt.action.targets))


def errors(attempt: Attempt) -> Iterator[Finding]:
    outcome, name = attempt.outcome, attempt.action.short
    if outcome.status == "error":
        mend = "Mend the cause. If the error is how this event says no, list it in 'refusals'."
        yield replace(
            finding(attempt, "error", f"{name} failed: {outcome.detail.rstrip('.')}.", mend), error=outcome.code
        )
    elif outcome.status == "deadlock":
        message = f"{name} ran into a deadlock. {outcome.detail}".strip()
        yield finding(attempt, "deadlock", message, "Take the locks in one order everywhere.")
    elif outcome.status == "hung":
        mend = "Mend what it waits for, or raise 'timeout' in the settings if it is only slow."
        yield finding(attempt, "hang", f"{name} never returned. {outcome.detail}", mend)


def edges(moves: Iterable[Move], attempt: Attempt | None) -> Iterator[Finding]:
    """Every row, whoever moved it, starts in an initial state and follows its spec."""
    for move in moves:
        row, spec = move.row, move.row.lifecycle.spec
        visited = chain((move.start,), *move.edges)
        if unknown := [state for state in visited if state not in spec.states and state != DELETED]:
            if unknown[0] != move.before:
                message = f"{row} came into the state {unknown[0]}, which its spec does not have."
                yield finding(attempt, "unknown-state", message, "Write a declared state, or declare this one.", move)
            continue
        if move.duplicate:
            message = f"A second row was inserted under the key of {row}."
            yield finding(attempt, "duplicate-key", message, "Make the key unique, or name one that is.", move)
        elif move.before is None and move.start not in spec.initial:
            message = f"{row} was inserted as {move.start}, which is not an initial state."
            yield finding(attempt, "bad-start", message, f"Insert it as {_either(spec.initial)}.", move)
        for old, new in move.edges:
            if new == DELETED or old == DELETED:
                continue
            if (old, new) not in spec.edges:
                message = f"{row} went from {old} to {new}, which is no edge of its spec."
                yield finding(attempt, "illegal-edge", message, "Compare and set on the expected state.", move)
            elif old in spec.terminal and attempt and not attempt.action.operator and _only_operators_leave(move, old):
                message = f"{row} left {old}, which only an operator's event may do."
                yield finding(attempt, "illegal-edge", message, "Leave rows that have ended as they are.", move)


def finding(attempt: Attempt | None, what: str, message: str, mend: str, move: Move | None = None) -> Finding:
    """A finding on the lifecycle of `move`, or else on that of the event."""
    if attempt is None:
        assert move is not None
        spec, event, place = move.row.lifecycle.spec, None, move.row.lifecycle.spec.place()
    else:
        spec = move.row.lifecycle.spec if move else attempt.action.spec
        event, place = attempt.action.short, attempt.action.place
    moved = move or (attempt.own[0] if attempt and attempt.own else None)
    state = moved.before if moved else attempt.situation.state if attempt else None
    return Finding(
        rule=f"walk/{what}", lifecycle=spec.name, event=event, state=state, place=place, message=message, mend=mend
    )


def _only_operators_leave(move: Move, state: str) -> bool:
    return all(event.operator for event in move.row.lifecycle.spec.events.values() if event.to and state in event.from_)


def _stale_handle(attempt: Attempt, situation: Situation) -> Iterator[Finding]:
    if not (attempt.handle and _only_the_handle_forbids(attempt, situation)):
        return
    name = attempt.handle.ref.kind
    mend = f"Compare the {name} in the statement's WHERE clause."
    if attempt.wrote:
        changed = [move.row for move in attempt.effect.moves.values() if move.changed]
        what = changed[0] if changed else f"what belongs to {attempt.handle.row}"
        yield finding(attempt, "stale-handle", f"A superseded {name} changed {what}.", mend)
    elif claims_success(attempt) and attempt.allowed(situation._replace(stale=False)):
        message = f"With a superseded {name}, {attempt.action.short} reported success on {attempt.row}."
        yield finding(attempt, "stale-handle", message, mend)


def _only_the_handle_forbids(attempt: Attempt, situation: Situation) -> bool:
    """A write in a state that `from` excludes is a fault of its own, whatever the handle."""
    return situation.stale and (attempt.row is None or situation.state in attempt.action.sources)


def _own_paths(attempt: Attempt, situation: Situation) -> Iterator[Finding]:
    action = attempt.action
    for move in attempt.own:
        row, ends = move.row, action.event.ends_from(move.before) or (move.start,)
        moved = move.edges or move.before is None
        if move.after not in row.lifecycle.spec.states and move.after != DELETED:
            continue
        if move.before is not None and move.before not in action.sources and (moved or action.kind == "picks"):
            did = f"moved {row} from {move.before} to {move.after}" if moved else f"took {row}, which was {move.before}"
            message = f"{action.short} {did}; it is allowed only from {_either(action.event.from_)}."
            yield finding(attempt, "illegal-edge", message, "Compare and set on the expected state.")
        elif move.after == DELETED:
            if action.targets:
                message = f"{action.short} deleted {row}, which should have become {_either(sorted(ends))}."
                yield finding(attempt, "vanished-row", message, "Keep the row, or name its state in 'gone'.")
        elif moved and move.after not in ends and attempt.outcome.status != "fault" and not _gave_up(attempt, row):
            message = f"{action.short} left {row} {move.after}, and not {_either(sorted(ends))}."
            yield finding(attempt, "illegal-edge", message, "Write the state that the spec gives, or mend the spec.")
        if not isinstance(situation.when, bool) and row.key not in situation.when:
            message = f"{action.short} took {row}, on which its 'when' did not hold."
            yield finding(attempt, "not-refused", message, "Put the condition in the statement that picks the rows.")


def _gave_up(attempt: Attempt, row: Row) -> bool:
    """It may report success if the other event finished its work."""
    return row in attempt.lost and (attempt.lost[row] in attempt.action.targets or not claims_success(attempt))


def _other_rows(attempt: Attempt, world: World) -> Iterator[Finding]:
    action = attempt.action
    own = {move.row for move in attempt.own} | ({attempt.row} if attempt.row else set())
    for move in attempt.effect.moves.values():
        row = move.row
        if row in own or not move.edges or move.before is None:
            continue
        if move.after == DELETED and move.edges[-1][0] in row.lifecycle.terminal:
            continue
        ancestors = set(world.ancestors(row))
        # Two lifecycles in one table share their rows.
        shares = any(other.lifecycle.table is row.lifecycle.table and other.image[0] == row.image[0] for other in own)
        delivered = row.lifecycle in action.reaches and any(not ancestor.is_open for ancestor in ancestors)
        if not (row.lifecycle in action.moves or shares or delivered or ancestors & own):
            message = f"{action.short} moved {row} from {move.start} to {move.after}, though it was not its to move."
            mend = f"Narrow the WHERE clause, or list '{row.ref.kind}' in the event's 'moves'."
            yield finding(attempt, "stray-move", message, mend)
        elif move.after == DELETED and not (row.lifecycle in action.moves or shares or _any_deleted(ancestors)):
            message = f"{action.short} deleted {row} while it was {move.edges[-1][0]}."
            yield finding(attempt, "vanished-row", message, "Close the row, or name its state in 'gone'.", move)


def _any_deleted(rows: Iterable[Row]) -> bool:
    return any(not row.exists for row in rows)


def _answer(attempt: Attempt, situation: Situation, system: System) -> Iterator[Finding]:
    """Whether what the event reported, and whether it wrote, fit what it was allowed to do."""
    action, status, row = attempt.action, attempt.outcome.status, attempt.row
    name = action.short
    if attempt.wrote and _only_the_handle_forbids(attempt, situation):
        return
    if attempt.lost and status in ("refused", "conflict"):
        status = "fault"
    if row is not None and attempt.allowed(situation):
        if status == "refused" and not situation.repeat:
            said = f" ({attempt.outcome.detail})" if attempt.outcome.detail else ""
            message = f"{name} was refused{said} on {row}, which was {situation.state}, though its spec allows it."
            yield finding(attempt, "not-applied", message, "Mend the code, or say in 'when' what else it needs.")
        elif (
            status == "ok"
            and action.targets
            and situation.state not in action.event.ends_from(situation.state)
            and not _moved(attempt)
        ):
            message = f"{name} reported success, but {row} stayed {situation.state}."
            yield finding(attempt, "not-applied", message, "Write the new state, and check that a row matched.")
    elif row is not None or situation.when is False:
        why = (
            f"{row} was {situation.state}"
            if row and situation.state not in action.sources
            else "its 'when' did not hold"
        )
        if attempt.wrote and status != "refused":
            if not (_moved(attempt) and row and situation.state not in action.sources):
                message = f"{name} changed {_tables(attempt, system)}, though {why}."
                yield finding(attempt, "not-refused", message, "Check the condition in the statement that writes.")
            return
        if row and claims_success(attempt) and not attempt.allowed(situation._replace(stale=False)):
            mend = "Report a refusal when no row matched, or mark the event 'idempotent' or 'silent'."
            yield finding(attempt, "not-refused", f"{name} reported success, though {why}.", mend)
    if attempt.wrote and status in ("refused", "conflict"):
        mend = "Refuse before any write, or in the same transaction. A record of refusals belongs in 'journals'."
        yield finding(attempt, "refusal-wrote", f"{name} was refused, but changed {_tables(attempt, system)}.", mend)
    elif attempt.doubled or (attempt.wrote and situation.repeat):
        did = "a retry inserted a second row into" if attempt.doubled else "a repeat changed"
        message = f"{name} is idempotent, but {did} {_tables(attempt, system)}."
        yield finding(attempt, "repeat-wrote", message, "Recognise the repeat, by a unique key or a compare-and-set.")


def claims_success(attempt: Attempt) -> bool:
    event = attempt.action.event
    return attempt.row is not None and attempt.outcome.status == "ok" and not (event.idempotent or event.silent)


def _moved(attempt: Attempt) -> bool:
    return any(move.edges for move in attempt.own)


def _tables(attempt: Attempt, system: System) -> str:
    names = sorted(str(system.catalog.tables[oid]) for oid in attempt.doubled or attempt.wrote)
    return f"the table{'s' * (len(names) > 1)} {', '.join(names)}"


def _either(states: Iterable[str]) -> str:
    return " or ".join(states)
