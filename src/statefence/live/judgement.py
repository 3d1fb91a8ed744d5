"""Turns counts into findings, and failed looks into what is undecided."""

from collections.abc import Iterator, Sequence
from time import sleep

from statefence.live.counts import Blind, Count
from statefence.live.rules import OpenChild, Rule, Written
from statefence.live.survey import Survey
from statefence.suite.findings import Finding, Note, Undecided

NAMED_RULES = 4


def judge(survey: Survey, rules: Sequence[Rule], settle: float) -> Iterator[Finding | Note | Undecided]:
    """A rule that holds only eventually is broken by rows that are still there after `settle` seconds."""
    blind: dict[tuple[str, str], list[Rule]] = {}
    waiting: dict[Rule, Count] = {}
    for last in (False, True):
        if last and waiting:
            sleep(settle)
        for outcome in survey.outcomes(list(waiting) if last else rules):
            if isinstance(outcome, Blind) and isinstance(outcome.subject, Rule):
                blind.setdefault((outcome.subject.lifecycle, outcome.problem), []).append(outcome.subject)
            elif not isinstance(outcome, Count):
                continue
            elif outcome.rule.settles and outcome.rows and not last:
                waiting[outcome.rule] = outcome
            elif last and _has_moved_on(waiting[outcome.rule], outcome):
                yield Note(f"{outcome.rule.name}: {_rows(waiting[outcome.rule].rows)} settled within {settle:g} s.")
            else:
                yield from _verdict(outcome)
    for (lifecycle, problem), unseen in blind.items():
        names = ", ".join(rule.name for rule in unseen[:NAMED_RULES])
        more = f" and {len(unseen) - NAMED_RULES} more" if len(unseen) > NAMED_RULES else ""
        yield Undecided(lifecycle, f"Could not check {names}{more}. {problem}", unseen[0].place)


def _has_moved_on(first: Count, second: Count) -> bool:
    known = "" not in first.identities | second.identities
    return not second.rows or (known and first.identities.isdisjoint(second.identities))


def _verdict(count: Count) -> Iterator[Finding | Note | Undecided]:
    rule, guessed = count.rule, ", ".join(map(str, count.guesses))
    if renamed := next((guess for guess in count.guesses if guess.successor_of), None):
        reason = f"The migration adds {renamed} and removes {', '.join(renamed.successor_of)}, which may be a renaming"
        yield Undecided(rule.lifecycle, f"Could not check {rule.name}. {reason}. Run this again after it.", rule.place)
    elif count.rows and isinstance(rule, OpenChild) and rule.guessed:
        reason = "That they must close, or which states end them, is a guess. Settle the keys that 'draft' lists."
        yield Undecided(rule.lifecycle, f"{rule.description.rstrip('.')}: {_rows(count.rows)}. {reason}", rule.place)
    elif count.rows and any(guess.filled for guess in count.guesses):
        yield Note(f"{rule.name}: the migration fills {guessed}, and must get {_rows(count.rows)} right.")
    elif count.rows:
        invariant = rule.name if isinstance(rule, Written) else None
        message = f"{rule.description.rstrip('.')}{f' ({invariant})' if invariant else ''}: {_rows(count.rows)}."
        yield Finding(
            rule=rule.rule,
            lifecycle=rule.lifecycle,
            message=message + (f" The migration adds {guessed}, and is not seen to fill it." if guessed else ""),
            mend=rule.mend,
            place=rule.place,
            column=rule.column,
            invariant=invariant or rule.name,
            rows=count.rows,
            evidence=(count.samples,) if count.samples else (),
        )


def _rows(number: int) -> str:
    return f"{number:,} row{'s' * (number != 1)}"
