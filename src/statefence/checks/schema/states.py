"""The closed set and the implied columns."""

from collections.abc import Iterator
from functools import partial

from statefence.checks.schema.inquiry import Gap, Inquiry, listed
from statefence.postgres.candidates import candidate_values, fresh_values
from statefence.postgres.catalog import Catalog, Connection, literal, quote
from statefence.postgres.probe.contents import accepts_column, accepts_state, accepts_unknown, accepts_value
from statefence.postgres.probe.trials import Answer
from statefence.suite.findings import Finding


def check_declared(inquiry: Inquiry) -> Iterator[Finding]:
    """Each state can be stored in some part of the table."""
    refused: dict[str, Answer] = {}
    for name, value in inquiry.spec.stored.items():
        answers = [accepts_state(part, part.trials.enabled, value) for part in inquiry.parts]
        for part, answer in zip(inquiry.parts, answers, strict=True):
            if answer.verdict == "undecided":
                inquiry.doubt(f"a row can be {name}", answer, value if part.rows else None)
        if all(answer.verdict == "refused" for answer in answers):
            refused[name] = answers[0]
    if refused:
        message = f"{inquiry.target} refuses {listed([*refused])}: {next(iter(refused.values())).detail.rstrip('.')}."
        mend = "Allow the state in the schema, or remove it from the spec."
        yield inquiry.finding("refused-state", message, mend, "states")


def check_closed(inquiry: Inquiry, conn: Connection, catalog: Catalog) -> Iterator[Finding]:
    if all(part.column for part in inquiry.parts):
        yield from _undeclared(inquiry, conn, catalog)
    elif gap := inquiry.gap("the state can be undeclared", accepts_unknown):
        message = f"{inquiry.target} can come to a value that is no declared state{inquiry.where(gap)}."
        yield inquiry.finding("extra-state", message, "Declare the state, or add a CHECK that rules it out.", "states")
    if gap := inquiry.gap("the state can be NULL", partial(accepts_value, value=None)):
        mend = "Make the column NOT NULL: a CHECK passes on NULL." if inquiry.column else "Add a CHECK against that."
        message = f"{inquiry.target} can be NULL, by {gap.how}{inquiry.where(gap)}."
        yield inquiry.finding("null-state", message, mend, "column" if inquiry.column else "expression")


def check_implied(inquiry: Inquiry) -> Iterator[Finding]:
    stored = inquiry.stored
    gaps: dict[str, dict[bool, dict[str, Gap]]] = {}
    for null, implied in ((True, stored.set), (False, stored.null)):
        for name, value in inquiry.spec.stored.items():
            for column in implied.get(name, ()):
                what = f"{column} can be {'NULL' if null else 'set'} in {name}"
                ask = partial(accepts_column, state=value, column=column, null=null)
                if gap := inquiry.gap(what, ask, needs=value, about=value):
                    gaps.setdefault(column, {}).setdefault(null, {})[name] = gap
    for column, kinds in gaps.items():
        ways = " and ".join(f"{'NULL' if null else 'set'} in {listed([*states])}" for null, states in kinds.items())
        found = [gap for states in kinds.values() for gap in states.values()]
        message = f"{stored.table}.{column} can be {ways}, by {found[0].how}{inquiry.where(*found)}."
        state = quote(inquiry.column) if inquiry.column else f"({inquiry.spec.expression})"
        checks = (
            f"CHECK ({state} NOT IN ({', '.join(literal(inquiry.spec.states[name]) for name in states)}) "
            f"OR {quote(column)} IS {'NOT NULL' if null else 'NULL'})"
            for null, states in kinds.items()
        )
        first = next(iter(next(iter(kinds.values()))))
        yield inquiry.finding(
            "implied-column", message, f"Add {' and '.join(checks)}.", "implies", first, column=column
        )


def _undeclared(inquiry: Inquiry, conn: Connection, catalog: Catalog) -> Iterator[Finding]:
    column, declared = inquiry.stored.column, list(inquiry.spec.stored.values())
    assert column is not None
    named = [
        value
        for part in (shapes.part for shapes in inquiry.parts)
        for value in candidate_values(conn, catalog, part.leaf, column, part.bound.expression if part.bound else "")
    ]
    gaps: dict[str, Gap] = {}
    fresh = fresh_values(conn, column, declared)
    for value in dict.fromkeys(fresh + named):
        # One made-up value shows that the set is open.
        if value in inquiry.names or (gaps and not gaps.keys() <= set(named) and value not in named):
            continue
        if gap := inquiry.gap("the state can be undeclared", partial(accepts_value, value=value)):
            gaps[value] = gap
            if value == next(iter(fresh), None):
                break
    if gaps:
        how = next(iter(gaps.values())).how
        values = listed([literal(value) for value in gaps])
        message = f"{inquiry.target} accepts {values}, which the spec lacks, by {how}{inquiry.where(*gaps.values())}."
        check = f"CHECK ({quote(column.name)} IN ({', '.join(map(literal, declared))}))"
        mend = f"Add {check}" + (", or declare the state." if gaps.keys() <= set(named) else ".")
        yield inquiry.finding("extra-state", message, mend, "states")
