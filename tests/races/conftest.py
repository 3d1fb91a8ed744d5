import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.races.tickets import Bench, suite_files

HERE = Path(__file__).parent


@pytest.fixture
def bench(server, write_suite):
    """Opens a suite in this process, on a database of its own. One is open at a time."""
    with ExitStack() as stack:

        def open_suite(files=None, *, on=server, **options):
            stack.close()
            root = files if isinstance(files, Path) else write_suite(files or suite_files(**options))
            return Bench(on, root, stack)

        yield open_suite


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    """The folder that holds node-pg."""
    if not shutil.which("npm"):
        pytest.skip("needs Node and npm")
    folder = tmp_path_factory.mktemp("node")
    shutil.copy(HERE.parents[1] / "examples/node-service/package.json", folder)
    install = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    return folder / "node_modules"
