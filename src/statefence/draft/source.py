"""Where a new suite's schema comes from, and the settings that say so."""

import glob
import os
import re
import shlex
from collections.abc import Sequence
from os.path import relpath
from pathlib import Path

from statefence.suite import toml
from statefence.suite.errors import CannotRun

_HEAD = "# How statefence builds its scratch databases. Paths are relative to this file.\n"


def settings_text(schema: Sequence[str], migrate: str | None) -> str:
    pairs: dict[str, toml.Value] = {"schema": schema, "migrate": migrate or ""}
    return _HEAD + "".join(f"{toml.pair(key, value)}\n" for key, value in pairs.items() if value)


def schema_path(given: str, root: Path) -> str:
    """A path or glob from the command line, as the settings in `root` must write it."""
    if not _exists(Path(given)) and _exists(root / given):
        return given
    path = Path(given).resolve()
    return given if Path(given).is_absolute() and not path.is_relative_to(root) else relpath(path, root)


def migrate_command(given: str, root: Path) -> str:
    """The command will run in `root`. One that needs the files of the current folder must first come back here."""
    if re.search(r"://[^\s:/@]*:[^\s/$]+@|PGPASSWORD=[^\s$]", given):
        raise CannotRun("--migrate holds a password, and would be saved. Let it use DATABASE_URL or the PG* variables.")
    here = Path.cwd().resolve()
    names = [name for word in re.findall(r"[\w./-]+", given) for name in (word, f"{word.replace('.', '/')}.py")]
    names_files_here = any(os.path.lexists(name) and not os.path.lexists(root / name) for name in names)
    nothing_there = here != root and not any(root.iterdir())
    return f"cd {shlex.quote(relpath(here, root))} && {given}" if names_files_here or nothing_there else given


def _exists(pattern: Path) -> bool:
    return os.path.lexists(pattern) or bool(glob.glob(str(pattern), recursive=True))  # noqa: PTH207 (it may be absolute)
