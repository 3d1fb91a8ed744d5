"""Loads a suite's folder, and checks the names by which its files refer to one another."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from statefence.suite import sql
from statefence.suite.errors import CannotRun, Place, SuiteError, unknown
from statefence.suite.files import TomlFile
from statefence.suite.findings import Finding
from statefence.suite.invariants import Invariant, read_invariant
from statefence.suite.settings import Settings, find_suite, provider_problem, settings_in
from statefence.suite.spec import Child, Spec
from statefence.suite.waivers import NARROWED_BY, Waiver

MAX_SPECS = 2000


@dataclass(frozen=True)
class Suite:
    root: Path
    settings: Settings
    specs: Mapping[str, Spec]
    invariants: tuple[Invariant, ...]
    settings_file: TomlFile
    settings_key: tuple[str, ...]

    def place(self, *key: str | int) -> Place:
        """Where a key of the settings stands."""
        return self.settings_file.place(*self.settings_key, *key)

    @property
    def waivers(self) -> list[tuple[Waiver, Place]]:
        return [(waiver, self.place("waivers", index)) for index, waiver in enumerate(self.settings.waivers)]

    @property
    def runs_code(self) -> bool:
        return any(event.call or event.http for spec in self.specs.values() for event in spec.events.values())

    def filed_under(self, lifecycle: str | None) -> str:
        """What belongs to no lifecycle goes with the first, so that the runs for each add up to the whole gate."""
        return lifecycle if lifecycle is not None and lifecycle in self.specs else next(iter(self.specs))

    def waiver_of(self, finding: Finding) -> Waiver | None:
        return next((waiver for waiver in self.settings.waivers if waiver.covers(finding)), None)

    def closer(self, parent: Spec, child: Child) -> str | None:
        """The `closed_by` event of `child`, as `spec.event`."""
        return child.closed_by and _event_named(child.closed_by, self.specs, (child.spec, parent.name), CannotRun)


def load_suite(folder: Path | None = None, *, postgres: str | None = None, needs_specs: bool = True) -> Suite:
    """The suite in `folder`, or the nearest one upward. `postgres` overrides the environment and the settings."""
    root = find_suite(Path.cwd()) if folder is None else folder.resolve()
    found = settings_in(root)
    if found is None:
        raise CannotRun(f"{folder} holds no statefence.toml, and no pyproject.toml with [tool.statefence].")
    file, key = found
    settings = overridden(file.parse(Settings, *key), postgres)
    specs = _read_specs(root, least=needs_specs)
    invariants = tuple(_resolved(read_invariant(path, root), specs) for path in _files(root / "invariants", ".sql"))
    suite = Suite(root, settings, specs, invariants, file, key)
    for spec in specs.values():
        _check_children(spec, specs)
        _check_events(spec, suite)
    _check_waivers(suite)
    return suite


def handle_named(name: str, spec: Spec) -> tuple[str, str]:
    """The lifecycle and the name of the handle that `spec` calls `name`."""
    owner, _, handle = name.rpartition(".")
    return owner or spec.name, handle


def overridden(settings: Settings, postgres: str | None) -> Settings:
    chosen = postgres or os.environ.get("STATEFENCE_POSTGRES") or settings.postgres
    if problem := provider_problem(chosen):
        raise CannotRun(f"{'--postgres' if postgres else 'STATEFENCE_POSTGRES'}: {problem}")
    image = os.environ.get("STATEFENCE_IMAGE") or settings.image
    return settings.model_copy(update={"postgres": chosen, "image": image})


def _files(folder: Path, suffix: str) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() == suffix and path.name[0] != ".")
    seen: dict[str, Path] = {}
    for path in paths:
        if seen.setdefault(path.stem, path) is not path:
            place = Place(str(path.relative_to(folder.parent)))
            raise SuiteError(place, f"Another file in {folder.name}/ is also named '{path.stem}'. Rename one.")
    return paths


def _read_specs(root: Path, least: int) -> dict[str, Spec]:
    paths = _files(root / "specs", ".toml")
    if not least <= len(paths) <= MAX_SPECS:
        problem = f"A suite has from 1 to {MAX_SPECS} specs, not {len(paths)}. Write one specs/NAME.toml per lifecycle."
        raise SuiteError(Place("specs"), problem)
    return {path.stem: Spec.from_file(path.stem, TomlFile.read(path, root)) for path in paths}


def _resolved(invariant: Invariant, specs: Mapping[str, Spec]) -> Invariant:
    error = partial(SuiteError, invariant.place)
    if invariant.lifecycle and invariant.lifecycle not in specs:
        raise error(unknown("lifecycle", invariant.lifecycle, specs))
    tables = {spec.table.rpartition(".")[2].strip('"'): name for name, spec in reversed([*specs.items()]) if spec.table}
    read = [tables[table] for table in sql.relations(invariant.query) if table in tables]
    settles = invariant.settles and _event_named(invariant.settles, specs, (), error)
    return replace(invariant, settles=settles, lifecycle=invariant.lifecycle or next(iter(read), invariant.name))


def _event_named(
    name: str, specs: Mapping[str, Spec], nearest: Iterable[str], error: Callable[[str], Exception]
) -> str:
    """Resolves `event` or `spec.event`, looking in the `nearest` lifecycles first."""
    events = {f"{spec.name}.{short}": (short, event) for spec in specs.values() for short, event in spec.events.items()}
    matches = [full for full, (short, _) in events.items() if name in (full, short)]
    if not matches:
        raise error(unknown("event", name, events if "." in name else (short for short, _ in events.values())))
    driven = [full for full in matches if events[full][1].driven]
    if not driven:
        raise error(f"The event '{name}' has no driver, so it cannot be drained. Give it one.")
    near = [full for owner in nearest if (full := f"{owner}.{name}") in driven]
    if not near and len(driven) > 1:
        raise error(f"Several lifecycles have an event '{name}'. Write one of: {', '.join(driven)}.")
    return (near or driven)[0]


def _check_stored(name: str, specs: Mapping[str, Spec], spec: Spec, *key: str | int) -> None:
    if name not in specs:
        raise spec.error(unknown("lifecycle", name, specs), *key)
    if specs[name].table is None:
        raise spec.error(f"The lifecycle '{name}' has no table, and so no rows. Give it one.", *key)


def _check_children(spec: Spec, specs: Mapping[str, Spec]) -> None:
    for index, child in enumerate(spec.children):
        _check_stored(child.spec, specs, spec, "children", index, "spec")
        if child.closed_by is not None:
            error = partial(SuiteError, spec.place("children", index, "closed_by"))
            _event_named(child.closed_by, specs, (child.spec, spec.name), error)


def _check_events(spec: Spec, suite: Suite) -> None:
    for name, event in spec.events.items():
        for moved in event.moves:
            _check_stored(moved, suite.specs, spec, "events", name, "moves")
        for parameter, arg in event.args.items():
            if arg.row is not None:
                _check_stored(arg.row, suite.specs, spec, "events", name, "args", parameter)
        if event.grants is not None and "." in event.grants:
            raise spec.error("A handle's name has no dot: a lifecycle grants only its own.", "events", name, "grants")
        if event.holds is not None:
            _check_handle(event.holds, spec, suite, "events", name, "holds")
        for handle in event.revokes:
            _check_handle(handle, spec, suite, "events", name, "revokes")
        if event.http and suite.settings.app is None:
            problem = f"Say how to start the application, with [app] and its command in {suite.settings_file.name}."
            raise spec.error(problem, "events", name, "http")


def _check_handle(name: str, spec: Spec, suite: Suite, *key: str) -> None:
    owner, handle = handle_named(name, spec)
    if owner not in suite.specs or all(event.grants != handle for event in suite.specs[owner].events.values()):
        granted = (
            event.grants if other is spec else f"{other.name}.{event.grants}"
            for other in suite.specs.values()
            for event in other.events.values()
            if event.grants
        )
        raise spec.error(unknown("handle", name, granted), *key)


def _check_waivers(suite: Suite) -> None:
    """Waivers of deterministic phases need no check of their names: one that matches nothing is a finding."""
    lifecycles = [*suite.specs, *(invariant.lifecycle for invariant in suite.invariants)]
    seen: set[tuple[str | None, ...]] = set()
    for waiver, place in suite.waivers:
        identity = (waiver.rule, waiver.lifecycle, *(getattr(waiver, key) for key in NARROWED_BY))
        if identity in seen:
            raise SuiteError(place, "An earlier waiver covers the same finding. Keep one, with one owner.")
        seen.add(identity)
        if waiver.family not in ("walk", "race"):
            continue
        if waiver.lifecycle not in lifecycles:
            raise SuiteError(place, unknown("lifecycle", waiver.lifecycle, lifecycles))
        events = [name for spec in suite.specs.values() for name in spec.events]
        states = [state for spec in suite.specs.values() for state in spec.states]
        for kind, names, valid in (("event", waiver.event, events), ("state", waiver.state, states)):
            for name in (name for name in names if name not in valid):
                raise SuiteError(place, unknown(kind, name, valid))
