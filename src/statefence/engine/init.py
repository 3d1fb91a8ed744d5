"""The `init` command: a draft, the example, and waivers for what the gate finds today."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from statefence.draft.dump import save_schema
from statefence.draft.example import example_files
from statefence.draft.files import write_new
from statefence.draft.source import migrate_command, schema_path, settings_text
from statefence.draft.suite import Drafter
from statefence.draft.usage import Usage
from statefence.draft.waivers import add_waivers, waivers_for
from statefence.engine.check import check, new_seed
from statefence.engine.events import Event, Finished, PhaseStarted
from statefence.postgres.cleanup import cleanup
from statefence.postgres.providers import open_server
from statefence.postgres.readonly import LiveDatabase
from statefence.postgres.scripts import read_scripts
from statefence.postgres.template import build_template
from statefence.suite.errors import CannotRun
from statefence.suite.files import TomlFile
from statefence.suite.findings import Note, Progress, Table
from statefence.suite.load import Suite, load_suite, overridden
from statefence.suite.settings import Settings, find_suite, settings_in
from statefence.suite.spec import Spec

SETTINGS = "statefence.toml"
MOST_ROUNDS = 6
"""A walk goes on past a waived finding, and may then meet another."""
SHOWN_OMISSIONS = 10


@dataclass(frozen=True)
class Sources:
    db: str | None = None
    schema: Sequence[str] = ()
    migrate: str | None = None
    example: bool = False


def init(
    folder: Path | None, sources: Sources, *, postgres: str | None, waive_as: str | None, seed: int | None
) -> Iterator[Event]:
    """With `waive_as`, it then writes waivers in that owner's name."""
    given = bool(sources.db or sources.schema or sources.migrate)
    if sources.example and given:
        raise CannotRun("--example copies a whole suite. Leave out --db, --schema and --migrate.")
    if waive_as is not None and not waive_as.strip():
        raise CannotRun("--owner is blank. Say who answers for the waivers.")
    root = (folder or Path.cwd()).resolve()
    told: list[Note | Table] = []
    if sources.example:
        if settings_in(root):
            raise CannotRun(f"{root} already holds a suite. Name another folder with --suite.")
        write_new(root, example_files())
        told.append(Note(f"Copied the reference suite to {root}."))
        yield told[-1]
    elif given or waive_as is None:
        yield PhaseStarted("init")
        with cleanup() as stack:
            for event in _draft(root, sources, postgres, stack):
                told += [event] if isinstance(event, Note | Table) else []
                yield event
    elif folder is None:
        root = find_suite(root)
    if waive_as is not None:
        yield from _waive(root, postgres, waive_as, new_seed() if seed is None else seed)
        return
    here = root == Path.cwd().resolve()
    yield (last := Note("Next: statefence check" + ("" if here else f" --suite {shlex.quote(str(folder))}")))
    yield Finished(
        command="init",
        root=root,
        specs=_specs(root),
        notes=(*(each for each in told if isinstance(each, Note)), last),
        tables=tuple(each for each in told if isinstance(each, Table)),
    )


def _specs(root: Path) -> dict[str, Spec]:
    """A file of the user's that does not load is for `check` to report."""
    with suppress(CannotRun):
        return dict(load_suite(root, postgres="local").specs)
    return {}


def _draft(root: Path, sources: Sources, postgres: str | None, stack: ExitStack) -> Iterator[Note | Table | Progress]:
    existing = settings_in(root)
    url = sources.db or (None if existing or sources.schema or sources.migrate else os.environ.get("STATEFENCE_DB"))
    if not (url or existing or sources.schema or sources.migrate):
        raise CannotRun("Say where the schema is, with --db URL, --schema FILE or --migrate COMMAND; or try --example.")
    live = stack.enter_context(LiveDatabase(url)) if url else None
    _make_folder(root, stack)
    suite = _unfinished(root, sources, postgres)
    scripts = read_scripts(suite)
    server = stack.enter_context(open_server(suite.settings.postgres, suite.settings.image))
    yield Note(server.description)
    scratch = build_template(server, suite, scripts)
    saved = save_schema(live, scratch) if live and not (existing or sources.schema or sources.migrate) else None
    yield from _some("Left out of the saved schema", saved.omissions if saved else ())
    if live is None:
        stack.enter_context(scratch.as_default())
        live = stack.enter_context(LiveDatabase(scratch.url))
    usage = Usage(live)
    drafter = Drafter(root, stack.enter_context(scratch.connect()), usage)
    yield from drafter.draft(copies_states=saved is not None)
    yield from _some("No values were read from", [f"{table}: {why}" for table, why in usage.unread.items()])
    files = {} if existing else {SETTINGS: suite.settings_file.text}
    if saved:
        name = next(n for i in count(1) if not os.path.lexists(root / (n := f"schema{'' if i == 1 else i}.sql")))
        files = {SETTINGS: settings_text([name], None), name: "\n".join([saved.text, *drafter.state_rows.values()])}
    write_new(root, {name: text.encode() for name, text in (files | drafter.files).items()})
    written = [*files, *([f"{len(drafter.files):,} in specs/"] if drafter.files else [])]
    yield Note(f"Wrote to {root}: {', '.join(written)}." if written else "Nothing was written.")


def _make_folder(root: Path, stack: ExitStack) -> None:
    """`migrate` runs in it. It is removed again if it stays empty."""

    def remove() -> None:
        with suppress(OSError):
            root.rmdir()

    if not root.is_dir():
        try:
            root.mkdir(parents=True)
        except OSError as error:
            raise CannotRun(f"Cannot make the folder {root}: {error.strerror}. Name another with --suite.") from None
        stack.callback(remove)


def _unfinished(root: Path, sources: Sources, postgres: str | None) -> Suite:
    """The settings, without specs. Existing ones stand, since `check` will build its databases from them."""
    schema = tuple(schema_path(path, root) for path in sources.schema)
    migrate = sources.migrate and migrate_command(sources.migrate, root)
    file, key = settings_in(root) or (TomlFile(SETTINGS, settings_text(schema, migrate)), ())
    settings = overridden(file.parse(Settings, *key), postgres)
    if (schema or migrate) and (schema or settings.schema_, migrate or settings.migrate) != (
        settings.schema_,
        settings.migrate,
    ):
        problem = "init overwrites no file, and this one names another schema. Edit it, and then run init alone"
        raise file.error(f"{problem}; or name another folder with --suite.", *key)
    return Suite(root, settings, {}, (), file, key)


def _some(title: str, lines: Sequence[str]) -> Iterator[Table]:
    more = [f"and {len(lines) - SHOWN_OMISSIONS:,} more"] * (len(lines) > SHOWN_OMISSIONS)
    if lines:
        yield Table(tuple((line,) for line in [*lines[:SHOWN_OMISSIONS], *more]), title=title)


def _waive(root: Path, postgres: str | None, owner: str, seed: int) -> Iterator[Event]:
    """Ends with a run of the gate on the waivers as written, whose verdict is the command's."""
    added = 0
    for rounds in count(1):
        suite, events = load_suite(root, postgres=postgres), []
        for event in check(suite, seed=seed):
            events += [] if isinstance(event, Progress) else [event]
            yield from [event] if isinstance(event, PhaseStarted | Progress) else []
        finished = events[-1]
        assert isinstance(finished, Finished)
        waivers = waivers_for(finished.findings, owner)
        if finished.error or not waivers or rounds == MOST_ROUNDS:
            yield Note(f"Waivers added to {suite.settings_file.name}: {added:,}.")
            yield from events
            return
        add_waivers(suite, waivers)
        added += len(waivers)
