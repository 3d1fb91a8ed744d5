"""A system with one protection taken away."""

from dataclasses import dataclass

from statefence.suite.errors import Place
from statefence.suite.findings import Finding, Table
from statefence.suite.spec import Spec


@dataclass(frozen=True)
class Tripwire:
    """What must happen in a run before a protection of the schema has any say in it."""

    table: str
    """As SQL. Without `check`, any statement that tries to write the table trips it."""
    check: str | None = None
    """Then only a row for which this expression is false, or fails, does."""


@dataclass(frozen=True, kw_only=True)
class Mutant:
    name: str
    """It stays the same from run to run, so that a waiver can hold it."""
    lifecycle: str
    """That of its event or table. Where there is none, the table's or domain's name."""
    place: Place
    what: str
    """What is taken away, in words."""
    text: str
    """The same as SQL."""
    mend: str
    """What would make the suite notice."""
    drop: str | None = None
    """The statement that weakens the schema."""
    spec: Spec | None = None
    """Or the spec with the weakened event."""
    probed_by: frozenset[str] = frozenset()
    """The lifecycles whose part of the `schema` phase can meet it."""
    tripwire: Tripwire | None = None
    """None where any walk may depend on it."""

    @property
    def survival(self) -> Finding:
        return Finding(
            rule="mutate/survivor",
            lifecycle=self.lifecycle,
            field=self.name,
            place=self.place,
            message=f"The gate still passes without {self.what}.",
            evidence=(Table((("mutant", self.name), ("removes", self.text))),),
            mend=f"{self.mend}\nIf it is redundant, say why in a waiver with this mutant's name as 'field'.",
        )
