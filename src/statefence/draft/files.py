"""Adds files to a folder, and never overwrites one."""

import os
from collections.abc import Mapping
from pathlib import Path

from statefence.postgres.cleanup import uninterrupted
from statefence.suite.errors import CannotRun


def write_new(root: Path, files: Mapping[str, bytes]) -> None:
    """Writes nothing if any of the names is taken."""
    if taken := [name for name in files if os.path.lexists(root / name)]:
        more = f" and {len(taken) - 1} more" if len(taken) > 1 else ""
        raise CannotRun(f"init overwrites no file, and {root} has {taken[0]}{more}. Name another folder with --suite.")
    with uninterrupted():
        for name, content in files.items():
            try:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                with (root / name).open("xb") as file:
                    file.write(content)
            except OSError as error:
                problem = f"Cannot write {root / name}: {error.strerror}."
                raise CannotRun(f"{problem} Name another folder with --suite.") from None
