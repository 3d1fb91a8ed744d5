"""The reference suite: inside the package in a wheel, and at the top of the repository in an editable install."""

import re
from pathlib import Path

PARTS = ("specs", "models", "stateful", "tla", "invariants", "traces", "conftest.py")
_PACKAGE = Path(__file__).resolve().parents[1]


def example_files() -> dict[str, bytes]:
    packed = _PACKAGE / "_example"
    root = packed if packed.is_dir() else _PACKAGE.parents[1]
    paths = (path.relative_to(root) for part in PARTS for path in [root / part, *sorted((root / part).rglob("*"))])
    kept = (path for path in paths if not any(part.startswith((".", "__pycache__")) for part in path.parts))
    files = {path.as_posix(): (root / path).read_bytes() for path in kept if (root / path).is_file()}
    return files | {"statefence.toml": _settings((root / "pyproject.toml").read_text(encoding="utf-8")).encode()}


def _settings(project: str) -> str:
    """The tables under [tool.statefence], as a file of their own."""
    own = "".join(table for table in re.split(r"(?m)^(?=\[)", project) if re.match(r"\[+tool\.statefence[].]", table))
    return re.sub(r"(?m)^(\[+)tool\.statefence\.", r"\1", own.replace("[tool.statefence]\n", "")).rstrip() + "\n"
