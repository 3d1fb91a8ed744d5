"""The `[source]` settings: which Python code the `source` phase reads, and who may call what."""

from statefence.suite.files import Model, Names


class Restriction(Model):
    """A constructor or method that only named callers may call."""

    target: str
    """The class or method, as `package.module:Class` or `package.module:Class.method`."""
    callers: Names
    """The modules, classes or functions that may call it."""


class Source(Model):
    """The Python code that the `source` phase reads."""

    paths: Names = ()
    """Files and folders."""
    restrict: tuple[Restriction, ...] = ()
