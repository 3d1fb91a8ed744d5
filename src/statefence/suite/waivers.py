"""Findings that a team knows and accepts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated

from pydantic import AfterValidator

from statefence.suite.errors import Place, unknown
from statefence.suite.files import Model, Names, mistake
from statefence.suite.findings import Finding

FAMILIES = ("graph", "source", "schema", "draft", "walk", "race", "tla", "live", "mutate")
NARROWED_BY = ("event", "column", "field", "invariant", "state", "error")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise mistake("The value is blank. Fill it in.")
    return text


def _rule_name(rule: str) -> str:
    family, _, what = rule.partition("/")
    if family not in FAMILIES:
        raise mistake(unknown("family of rules", family, FAMILIES))
    if not what:
        raise mistake("Write the rule as the finding names it, such as 'walk/stale-handle'.")
    return rule


Text = Annotated[str, AfterValidator(_not_blank)]


class Waiver(Model):
    """Accepts the findings of one rule on one lifecycle."""

    rule: Annotated[str, AfterValidator(_rule_name)]
    """The rule, as the finding names it."""
    lifecycle: Text
    """The lifecycle, as the finding names it."""
    owner: Text
    """Who answers for it."""
    reason: Text
    """Why it is accepted."""
    event: Names = ()
    column: str | None = None
    field: str | None = None
    invariant: str | None = None
    state: Names = ()
    error: Names = ()

    @property
    def family(self) -> str:
        return self.rule.partition("/")[0]

    def covers(self, finding: Finding) -> bool:
        # A fault that is accepted in a walk shows again whenever the same events overlap.
        rules = (finding.rule, finding.rule.replace("race/", "walk/", 1))
        if self.rule not in rules or self.lifecycle != finding.lifecycle:
            return False
        narrowed = ((getattr(finding, key), given) for key in NARROWED_BY if (given := getattr(self, key)))
        return all(found == given if isinstance(given, str) else found in given for found, given in narrowed)


def stale(
    waivers: Sequence[tuple[Waiver, Place]], found: Sequence[Finding], families: Collection[str]
) -> Iterator[Finding]:
    """A finding for each waiver of the given, deterministic `families` that covers none of those `found`."""
    for waiver, place in waivers:
        if waiver.family in families and not any(waiver.covers(finding) for finding in found):
            yield Finding(
                rule="waiver/stale",
                lifecycle=waiver.lifecycle,
                message=f"The waiver of {waiver.rule}, owned by {waiver.owner}, matches no finding.",
                mend="Remove the waiver, or write its rule and lifecycle as the finding names them.",
                place=place,
                event=", ".join(waiver.event) or None,
                column=waiver.column,
                field=waiver.field,
            )
