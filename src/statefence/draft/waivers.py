"""Adds waivers to a settings file, and leaves every byte that it had."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from statefence.suite import toml
from statefence.suite.errors import CannotRun, SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import Suite
from statefence.suite.waivers import FAMILIES, NARROWED_BY, Waiver

REASON = "Known when the gate was turned on."


def waivers_for(findings: Iterable[Finding], owner: str) -> list[Waiver]:
    """Each is as narrow as the fault, so that another of the same rule is still found."""
    waivers: dict[Waiver, None] = {}
    for finding in (finding for finding in findings if finding.rule.partition("/")[0] in FAMILIES):
        # The state, and the event that broke an invariant, are where this seed happened to meet the fault.
        chance = ("state", "event") if finding.invariant else ("state",)
        narrow = {key: value for key in NARROWED_BY if key not in chance and (value := getattr(finding, key))}
        waivers[Waiver(rule=finding.rule, lifecycle=finding.lifecycle, owner=owner, reason=REASON, **narrow)] = None
    return list(waivers)


def add_waivers(suite: Suite, waivers: Sequence[Waiver]) -> None:
    path = suite.root / suite.settings_file.name
    text = path.read_bytes().decode()
    newline = "\r\n" if "\r\n" in text else "\n"
    entries = [waiver.model_dump(exclude_defaults=True) for waiver in waivers]
    header = f"[[{'.'.join([*suite.settings_key, 'waivers'])}]]"
    tables = "".join("\n".join(["", header, *(toml.pair(*item) for item in entry.items()), ""]) for entry in entries)
    inline = "".join(f"\n    {toml.value(entry)}," for entry in entries)
    # TOML lets no table be appended to a list that was written in brackets.
    spots = [(len(text), tables if text.endswith("\n") else f"\n{tables}")]
    spots += [(opening.end(), inline) for opening in re.finditer(r"""waivers["']?\s*=\s*\[""", text)]
    for position, addition in spots:
        changed = text[:position] + addition.replace("\n", newline) + text[position:]
        if _count(changed, suite.settings_key) == len(suite.settings.waivers) + len(waivers):
            try:
                path.write_bytes(changed.encode())
            except OSError as error:
                raise CannotRun(f"Cannot add waivers to {path}: {error.strerror}.") from None
            return
    raise SuiteError(suite.place(), "No waiver can be added to an inline table. Write it under [tool.statefence].")


def _count(text: str, key: Sequence[str]) -> int | None:
    with suppress(tomllib.TOMLDecodeError):
        data = tomllib.loads(text.removeprefix("\ufeff"))
        for part in key:
            data = data[part]
        return len(data.get("waivers", ()))
    return None
