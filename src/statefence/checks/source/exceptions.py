"""Reports lifecycle setters, and holds the list of exceptions to one owner per field."""

from collections.abc import Iterator, Sequence

from statefence.checks.source.agreement import Matches, lifecycle_of
from statefence.checks.source.naming import snake
from statefence.checks.source.program import Program
from statefence.checks.source.scopes import Scope
from statefence.checks.source.setters import Field, Setter, Setters
from statefence.checks.source.shapes import is_predicate
from statefence.suite.errors import Place, SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import Suite
from statefence.suite.waivers import Waiver

RULE = "source/setter"


def check_setters(matches: Matches, program: Program, suite: Suite) -> Iterator[Finding]:
    setters = Setters(program, _lifecycles(matches, program))
    found = [*dict.fromkeys(setters.declared())]
    waived: dict[Field, Waiver] = {}
    for waiver, place in suite.waivers:
        if waiver.rule != RULE or (field := _field_of(waiver, place, found, setters)) is None:
            continue
        if (other := waived.setdefault(field, waiver)) is not waiver:
            raise SuiteError(place, f"{field} is waived already, by {other.owner}. Keep one waiver, with one owner.")
        if all(setter.field != field for setter in found):
            if inherited := [setter for setter in setters.of(field.cls) if setter.field == field]:
                found += inherited
            elif not setters.held(field):
                yield _without_contract(field, waiver)
    for setter in found:
        method, owner = setter.method, waived.get(setter.field)
        kind = "The setter of the property" if "setter" in method.decorators else "The method"
        yield Finding(
            rule=RULE,
            lifecycle=setters.lifecycles[setter.takes],
            # A waiver covers a finding whose field is spelt as its own is.
            field=(owner and owner.field) or str(setter.field),
            message=f"{kind} {setter.field.cls.qualname}.{method.name} takes any {setter.takes.qualname}.",
            mend=f'Replace it with one method for each transition, or waive it with field = "{setter.field}".',
            place=method.place() if method.owner is setter.field.cls else setter.field.cls.place(),
        )


def _lifecycles(matches: Matches, program: Program) -> dict[Scope, str]:
    """The enums with a contract, and the protocols and bases that stand for any such enum."""
    enums = {contract.enum: lifecycle_of(contract, matches) for contract in matches if contract.edges is not None}
    bases = {base for enum in enums for base in program.lineage(enum)[1:]}
    bases |= {cls for cls in program.classes if any(base.name == "Protocol" for base in program.ancestry(cls))}
    return {base: snake(base.qualname) for base in bases if any(map(is_predicate, base.children))} | enums


def _field_of(waiver: Waiver, place: Place, found: Sequence[Setter], setters: Setters) -> Field | None:
    """The one field that the waiver is about. Without one, the waiver matches no finding."""
    own = {setter.field for setter in found if setters.lifecycles[setter.takes] == waiver.lifecycle}
    fields = {field for field in own if waiver.field is None or _spells(waiver.field, field)}
    if not fields and waiver.field is not None:
        every = (field for cls in setters.program.classes for field in setters.fields(cls))
        fields = {field for field in every if _spells(waiver.field, field)}
        fields = {field for field in fields if snake(field.cls.name) == snake(waiver.lifecycle)} or fields
    if len(fields) > 1:
        names = sorted(field.path for field in fields)[:5]
        raise SuiteError(
            place, f"A waiver covers one field, but this fits several. Set 'field' to one of: {', '.join(names)}."
        )
    return next(iter(fields), None)


def _spells(name: str, field: Field) -> bool:
    holder, _, last = name.replace(":", ".").rpartition(".")
    return last.lstrip("_") == field.name and f".{field.cls.path}".replace(":", ".").endswith(f".{holder}".rstrip("."))


def _without_contract(field: Field, waiver: Waiver) -> Finding:
    return Finding(
        rule=RULE,
        lifecycle=waiver.lifecycle,
        field=waiver.field,
        message=f"{field} does not use the transition contract yet.",
        mend="Give it an enum with a transition table, and no setter.",
        place=field.cls.place(),
    )
