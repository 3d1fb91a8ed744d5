"""What a release's version demands: a stable one has no waived setter."""

import re
from collections.abc import Iterator

from statefence.suite.errors import CannotRun
from statefence.suite.findings import Finding, Note, Table
from statefence.suite.load import Suite

_NUMBER = r"(?:0|[1-9][0-9]*)"
_PART = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?P<pre>-{_PART}(?:\.{_PART})*)?(?:\+[\w-]+(?:\.[\w-]+)*)?", re.A
)


def is_stable(version: str) -> bool:
    if not (match := _SEMVER.fullmatch(version)):
        raise CannotRun(f"--release takes a semantic version, such as 1.4.0 or 1.4.0-rc.1, not {version!r}.")
    return not match["pre"]


def check_version(suite: Suite, version: str) -> Iterator[Finding | Note | Table]:
    waivers = [(waiver, place) for waiver, place in suite.waivers if waiver.rule == "source/setter"]
    if not waivers:
        yield Note("No setter is waived.")
    elif not is_stable(version):
        rows = tuple((waiver.lifecycle, waiver.field or "", waiver.owner, waiver.reason) for waiver, _ in waivers)
        header = ("lifecycle", "field", "owner", "reason")
        yield Table(rows, header, f"Setter waivers, which the pre-release {version} may still have")
    for waiver, place in waivers if is_stable(version) else ():
        yield Finding(
            rule="release/setter-waiver",
            lifecycle=waiver.lifecycle,
            field=waiver.field,
            message=f"The stable release {version} still waives a setter, owned by {waiver.owner}: {waiver.reason}",
            mend="Replace the setter and remove its waiver, or ship a pre-release.",
            place=place,
        )
