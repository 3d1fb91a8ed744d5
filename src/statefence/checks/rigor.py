"""How much checking a lifecycle needs, and how much its spec allows. The levels add up."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from statefence.suite.errors import SuiteError
from statefence.suite.files import TomlFile
from statefence.suite.findings import Finding, Table
from statefence.suite.load import Suite
from statefence.suite.spec import Spec


def required_level(spec: Spec) -> int:
    if spec.damage != "stuck-work":
        return 3
    return 2 if spec.writers > 1 else int(spec.table is not None)


def reached_level(spec: Spec) -> int:
    """The highest of levels 1 to 3. Whether the database keeps level 1 is for the `schema` phase to say."""
    if not spec.edges:
        return int(spec.table is not None)
    return 2 if spec.undriven else 3


def check_rigor(spec: Spec) -> Iterator[Finding]:
    required, reached = required_level(spec), reached_level(spec)
    if reached >= required:
        return
    key, cause = ("damage", f"Damage of {spec.damage} needs") if required == 3 else ("writers", "Several writers need")
    if spec.edges:
        lack = f"a driver for every event. These have none: {', '.join(spec.undriven)}"
        mend = "Give each 'sql', 'call' or 'http', or set by_parent = true where only a parent's event takes the edge."
    else:
        lack = "a transition table" + (", with a driver for every event" if required == 3 else "")
        mend = "List the legal moves as [events.NAME], with 'from' and 'to'."
    message = f"{cause} level {required}: {lack}."
    yield Finding(rule="graph/rigor", lifecycle=spec.name, message=message, mend=mend, place=spec.place(key))


def rigor_table(suite: Suite, specs: Iterable[Spec]) -> Table:
    """Levels 4 and 5 stand beside the others, since they apply only where their condition holds."""
    optional = {4: _modelled(suite), 5: {invariant.lifecycle for invariant in suite.invariants}}
    rows = []
    for spec in specs:
        levels = [reached_level(spec), *(level for level, covered in optional.items() if spec.name in covered)]
        rows.append((spec.name, str(required_level(spec)), ", ".join(map(str, levels))))
    return Table(tuple(rows), ("lifecycle", "required", "reached"), "Rigor")


def _modelled(suite: Suite) -> set[str]:
    """The lifecycles that a model is named after, or whose events the actions of a mapping send."""
    folder = suite.root / "tla"
    models = {_plain(path.stem) for path in folder.rglob("*.tla") if path.with_suffix(".cfg").is_file()}
    mapped: set[str] = set()
    for path in folder.rglob("*.toml"):
        # Models are outside the gate, so a faulty mapping is for `statefence tla` to report.
        with suppress(SuiteError, AttributeError):
            actions = TomlFile.read(path, suite.root).data.get("actions", {}).values()
            mapped |= {action.get("event", "").rpartition(".")[0] for action in actions}
    return {name for name in suite.specs if name in mapped or _plain(name) in models}


def _plain(name: str) -> str:
    return re.sub(r"[_-]", "", name).casefold()
