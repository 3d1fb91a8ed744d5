"""A suite's settings: `statefence.toml`, or `[tool.statefence]` in `pyproject.toml`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from statefence.suite.errors import CannotRun, unknown
from statefence.suite.files import Model, Names, TomlFile, mistake
from statefence.suite.source import Source
from statefence.suite.waivers import Waiver

PROVIDERS = ("auto", "container", "local")


def provider_problem(postgres: str) -> str | None:
    """What is wrong with a value of `postgres`. It never repeats one that could hold a password."""
    if postgres in PROVIDERS or postgres.startswith(("postgresql://", "postgres://")):
        return None
    if postgres.isalpha():
        return unknown("provider", postgres, PROVIDERS)
    return "Give auto, container, local or a URL that starts with postgresql://."


def _provider(postgres: str) -> str:
    if problem := provider_problem(postgres):
        raise mistake(problem)
    return postgres


class App(Model):
    """The application that `http` drivers talk to."""

    command: str
    """Starts it. `PORT` and `DATABASE_URL` are in its environment."""
    ready: str = "/"
    """A path that answers, with any status below 500, once it is up."""
    env: dict[str, str] = Field(default_factory=dict)
    """Further environment variables."""
    timeout: PositiveFloat = 30
    """Seconds that it may take to start."""


class Budget(Model):
    """How much the gate explores. The defaults grow with the number of events."""

    steps: PositiveInt | None = None
    """Steps of the `walk` phase."""
    schedules: PositiveInt | None = None
    """Schedules of the `race` phase."""


class Settings(Model):
    """A suite's settings."""

    schema_: Names = Field((), alias="schema")
    """SQL files or globs, applied in order."""
    migrate: str | None = None
    """A command run after them, with `DATABASE_URL` and the `PG*` variables naming the scratch database."""
    postgres: Annotated[str, AfterValidator(_provider)] = Field("auto", repr=False)
    """Where scratch databases are made: `auto`, `container`, `local`, or a server's URL."""
    image: str = "postgres:17-alpine"
    """The container's image."""
    journals: Names = ()
    """Tables that a refused or repeated event may append to."""
    timeout: PositiveFloat = 20
    """Seconds that one event may take."""
    waivers: tuple[Waiver, ...] = ()
    source: Source = Field(default_factory=Source)
    app: App | None = None
    budget: Budget = Field(default_factory=Budget)


def settings_in(folder: Path) -> tuple[TomlFile, tuple[str, ...]] | None:
    """The settings file in `folder`, and the key under which the settings stand in it."""
    if (path := folder / "statefence.toml").is_file():
        return TomlFile.read(path, folder), ()
    if (path := folder / "pyproject.toml").is_file():
        file = TomlFile.read(path, folder)
        if "statefence" in file.text and "statefence" in file.data.get("tool", {}):
            return file, ("tool", "statefence")
    return None


def find_suite(start: Path) -> Path:
    """The nearest folder, from `start` upward, that holds settings."""
    for folder in (start, *start.parents):
        if settings_in(folder):
            return folder
    raise CannotRun(
        f"No statefence.toml, and no pyproject.toml with [tool.statefence], in {start} or above it. "
        "Name the suite's folder with --suite."
    )
