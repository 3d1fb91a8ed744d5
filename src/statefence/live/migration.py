"""The text of the migration that enforces the specs."""

from collections.abc import Iterator, Sequence

from statefence.live.enforcement import Enforcement, dollar_quoted
from statefence.postgres.catalog import literal

NOTHING = "-- The schema has every protection that this command can add.\n"
REPAIR = "-- Repair old rows here."

_BROKEN = "(select string_agg(format('%s: %s', rule, rows), ', ') from statefence_old_rows where rows > 0)"
_TELL = f"""declare
    broken text := {_BROKEN};
begin
    raise notice 'Old rows to repair: %', coalesce(broken, 'none');
end"""
_STOP = f"""declare
    broken text := {_BROKEN};
begin
    if broken is not null then
        raise exception 'Old rows break the specs, so nothing was changed. %', broken using errcode = '23514';
    end if;
end"""


def migration(plans: Sequence[Enforcement], *, not_valid: bool = False, transaction: bool = True) -> str:
    """With `not_valid`, old rows are validated after the commit, under a lock that lets writes go on."""
    changes = [statement for plan in plans for statement in (*_constraints(plan, not_valid), *plan.statements)]
    validations = [statement for plan in plans for statement in _validations(plan, not_valid)]
    not_nulls = [statement for plan in plans for statement in _not_nulls(plan, not_valid)]
    if not changes and not validations:
        return NOTHING
    begin, commit = (["begin;"], ["commit;"]) if transaction else ([], [])
    patience = (
        "-- A change that waits for a lock makes every other session wait behind it.\nset local lock_timeout = '5s';"
    )
    parts = ["-- Enforces the specs. Written by statefence sql. It can run twice.", *begin, patience]
    parts += [*_old_rows(plans), *changes]
    if not_valid:
        note = "-- Reads and writes go on during validation, provided that the part above has been committed."
        parts += [*commit, note, *validations, *([*begin, patience, *not_nulls, *commit] if not_nulls else [])]
    else:
        parts += [*validations, *not_nulls, *commit]
    return "\n\n".join(parts) + "\n"


def _old_rows(plans: Sequence[Enforcement]) -> Iterator[str]:
    if counts := [_counts(plan) for plan in plans if plan.counted]:
        yield "-- A policy that hid rows would make the counts too low.\nset local row_security = off;"
        yield "create temporary view statefence_old_rows (rule, rows) as\n" + "\nunion all\n".join(counts) + ";"
        yield f"do {dollar_quoted(_TELL)};"
        yield f"{REPAIR} It is part of this transaction, and no new guard is in its way yet.\n\n"
        yield "set constraints all immediate;"
        yield f"do {dollar_quoted(_STOP)};"
        yield "drop view statefence_old_rows;"


def _counts(plan: Enforcement) -> str:
    names = ", ".join(literal(rule.name) for rule in plan.counted)
    counts = ",\n".join(f"           count(*) filter (where {rule.broken(plan.stored)})" for rule in plan.counted)
    return f"select unnest(array[{names}]),\n       unnest(array[\n{counts}])\nfrom {plan.stored.table.sql}"


def _constraints(plan: Enforcement, not_valid: bool) -> Iterator[str]:
    """One statement, so that the table is read once for all of them."""
    actions = [
        f"    drop constraint if exists {each.name},\n"
        f"    add constraint {each.name}\n        check ({each.check}){' not valid' if not_valid else ''}"
        for each in plan.constraints
    ]
    if actions:
        yield f"alter table {plan.stored.table.sql}\n" + ",\n".join(actions) + ";"


def _validations(plan: Enforcement, not_valid: bool) -> Iterator[str]:
    for each in plan.constraints if not_valid else ():
        yield f"alter table {plan.stored.table.sql} validate constraint {each.name};"
    yield from plan.validations


def _not_nulls(plan: Enforcement, not_valid: bool) -> Iterator[str]:
    """psql goes on after an error. Validating again then fails, before SET NOT NULL can lock the table for a scan."""
    alter = f"alter table {plan.stored.table.sql}"
    for each in plan.constraints:
        if each.not_null:
            proof = f"{alter} validate constraint {each.name};\n" if not_valid else ""
            yield f"{proof}{alter} alter column {each.not_null} set not null;\n{alter} drop constraint {each.name};"
