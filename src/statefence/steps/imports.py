"""Makes a suite's Python code importable, and imports it afresh."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


@contextmanager
def importing_from(root: Path) -> Iterator[None]:
    """Code that was imported earlier may have read another DATABASE_URL, so it is set aside meanwhile."""
    earlier = forget(root)
    sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(root))
        forget(root)
        sys.modules.update(earlier)


def forget(root: Path) -> dict[str, ModuleType]:
    """Takes the modules that `root` provides out of `sys.modules`."""
    provided = {path.stem for path in root.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))}
    provided -= {"statefence", "__main__", *sys.stdlib_module_names}
    names = [name for name in sys.modules if name.partition(".")[0] in provided and not _is_installed(name)]
    return {name: sys.modules.pop(name) for name in names}


def _is_installed(name: str) -> bool:
    return "site-packages" in (getattr(sys.modules.get(name.partition(".")[0]), "__file__", None) or "")
