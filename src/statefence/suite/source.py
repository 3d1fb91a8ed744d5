"""The `[source]` settings: which Python code the `source` phase reads, and who may call what."""

from typing import Self

from pydantic import model_validator

from statefence.suite.files import Model, Names, mistake


class Restriction(Model):
    """A constructor, method or function that only named callers may call."""

    target: str
    """The class, method or function, as `package.module:Class` or `package.module:Class.method`."""
    callers: Names
    """The packages, modules, classes or functions that may call it."""
    lifecycle: str | None = None
    """The lifecycle that its findings are filed under. Default: the one that the target is named after."""


class Source(Model):
    """The Python code that the `source` phase reads."""

    paths: Names = ()
    """Files, folders and globs, or the names of installed packages."""
    exclude: Names = ()
    """Globs of files and folders to leave out, such as `tests` or `app/legacy/*.py`."""
    restrict: tuple[Restriction, ...] = ()
    """Constructors, methods and functions that only named callers may call."""

    @model_validator(mode="after")
    def _names_code(self) -> Self:
        if self.restrict and not self.paths:
            raise mistake("Say which code to search for callers, with 'paths'.", "restrict")
        return self
