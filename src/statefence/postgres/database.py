"""A scratch database: how we connect to it, and how it is named to users' code."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import quote, urlencode

import psycopg
from psycopg.pq import Conninfo

from statefence.postgres.catalog import Connection

URL_SCHEMES = ("postgresql://", "postgres://")
VARIABLES = {option.keyword.decode(): option.envvar.decode() for option in Conninfo.get_defaults() if option.envvar}
"""The environment variable of each libpq option that has one."""

_STEERING = {*VARIABLES.values(), "PGSERVICEFILE", "PGSYSCONFDIR", "PGREQUIRESSL", "PGCLUSTER", "PGTZ", "PGDATESTYLE"}
_PLAIN = {"sslmode": "disable", "gssencmode": "disable"}
_ROUTE_OPTIONS = ("ssl", "gss", "hostaddr", "channel_binding", "requirepeer")
_ENVIRON = threading.Lock()


@dataclass(frozen=True)
class Database:
    name: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Further libpq options, such as `sslmode`."""
    socket: str | None = None
    """The folder of a Unix socket that leads to the same server."""
    plain: bool = False
    """Whether the route is known to have no encryption, so that clients need not ask for it."""

    @property
    def url(self) -> str:
        """The URL for users' code. It holds the password."""
        login = quote(self.user, safe="") + (f":{quote(self.password, safe='')}" if self.password else "")
        options = dict(self.options)
        if self.host.startswith(("/", "@")):
            # More clients understand a socket in the query than one that is percent-encoded as the host.
            place, options = "", {"host": self.host, "port": str(self.port), **options}
        else:
            place = f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
        query = f"?{urlencode(options, quote_via=quote)}" if options else ""
        return f"postgresql://{login}@{place}/{quote(self.name, safe='')}{query}"

    @property
    def address(self) -> tuple[str, int] | str:
        """What a proxy dials: a host and port, or the path of a Unix socket."""
        host = self.socket or dict(self.options).get("hostaddr") or self.host
        return f"{host}/.s.PGSQL.{self.port}" if host.startswith("/") else (host, self.port)

    def at(self, host: str, port: int) -> Self:
        """The same database and login, through a proxy that speaks no TLS."""
        options = tuple(option for option in self.options if not option[0].startswith(_ROUTE_OPTIONS))
        return replace(self, host=host, port=port, options=options, socket=None, plain=True)

    def connect(self) -> Connection:
        """An autocommit connection by the fastest route, which the caller's PG* variables do not affect."""
        parameters: dict[str, Any] = {"client_encoding": "UTF8", **self._parameters, "host": self.socket or self.host}
        stated = {VARIABLES.get(keyword) for keyword in parameters}
        # No libpq option cancels PGSERVICE, so whatever we do not state is hidden for the moment.
        with _ENVIRON:
            if strays := [name for name in _STEERING - stated if name in os.environ]:
                with _changed(dict.fromkeys(strays)):
                    return psycopg.connect(autocommit=True, **parameters)
        return psycopg.connect(autocommit=True, **parameters)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that name this database. `as_default` and `child_environment` also remove contrary ones."""
        named = {VARIABLES[keyword]: value for keyword, value in self._parameters.items() if keyword in VARIABLES}
        return {"DATABASE_URL": self.url, **named}

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Makes this the database that `os.environ` names, and no other, until the block ends."""
        with _changed(self._overrides()):
            yield

    def child_environment(self) -> dict[str, str]:
        """The whole environment for a child process, which names this database and no other."""
        return {name: value for name, value in {**os.environ, **self._overrides()}.items() if value is not None}

    def redact(self, text: str) -> str:
        """`text` without this database's password, and without the password of any URL in it."""
        text = re.sub(r"(://[^\s:/@]*:)[^\s/]+@", r"\1***@", text)
        for secret in filter(None, (self.password, dict(self.options).get("sslpassword"))):
            text = text.replace(quote(secret, safe=""), "***").replace(secret, "***")
        return text

    @property
    def _parameters(self) -> dict[str, str]:
        login = {"host": self.host, "port": str(self.port), "user": self.user, "password": self.password}
        return {**dict(self.options), **(_PLAIN if self.plain else {}), **login, "dbname": self.name}

    def _overrides(self) -> dict[str, str | None]:
        # Libraries have variables of their own, such as PGDSN. Those that hold no URL are the application's business.
        urls = [name for name, value in os.environ.items() if name.startswith("PG") and value.startswith(URL_SCHEMES)]
        return {**dict.fromkeys(urls, self.url), **dict.fromkeys(_STEERING), **self.environment}


@contextmanager
def _changed(variables: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    try:
        _assign(variables)
        yield
    finally:
        _assign(before)


def _assign(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
