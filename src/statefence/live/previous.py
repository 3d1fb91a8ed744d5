"""The suite of the previous release, from a folder or from git."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from statefence.suite.errors import CannotRun
from statefence.suite.load import Suite, load_suite
from statefence.suite.settings import settings_in


@contextmanager
def previous_suite(suite: Suite, against: str) -> Iterator[Suite]:
    with tempfile.TemporaryDirectory(prefix="statefence-against-") as scratch:
        folder = Path(against)
        try:
            if not (against and folder.is_dir() and settings_in(folder)):
                folder = _checked_out(suite.root, against, Path(scratch))
            previous = load_suite(folder, postgres=suite.settings.postgres)
        except CannotRun as error:
            raise CannotRun(f"--against {against}: {error}") from None
        yield previous


def _checked_out(root: Path, revision: str, scratch: Path) -> Path:
    """Copies the whole tree, as schema files may lie outside the suite. The user's index is not touched."""

    def git(*arguments: str, cwd: Path | str = root) -> str:
        environment = {**os.environ, "GIT_INDEX_FILE": str(scratch / "index")}
        try:
            done = subprocess.run(["git", *arguments], cwd=cwd, env=environment, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            said = os.fsdecode(getattr(error, "stderr", b"")).strip() or str(error)
            raise CannotRun(
                f"This is no folder that holds a suite, and no git revision ({said}). In a shallow clone, fetch it."
            ) from None
        return os.fsdecode(done.stdout).removesuffix("\n")

    tree = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    top, prefix = git("rev-parse", "--show-toplevel"), git("rev-parse", "--show-prefix")
    git("read-tree", "--no-sparse-checkout", tree, cwd=top)
    git("checkout-index", "--all", f"--prefix={scratch}/tree/", cwd=top)
    if not settings_in(scratch / "tree" / prefix):
        raise CannotRun(f"That revision has no suite in {prefix or './'}. Leave --against out for the first release.")
    return scratch / "tree" / prefix
