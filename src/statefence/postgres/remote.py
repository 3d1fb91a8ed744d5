"""The provider for a server that is named by URL."""

import os
import re
from typing import Any
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from statefence.postgres.database import VARIABLES, Database
from statefence.postgres.server import Server
from statefence.suite.errors import CannotRun

CONNECT_SECONDS = 10
_LOGIN = ("dbname", "host", "port", "user", "password", "service", "servicefile")
_FROM_SERVICE = ("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "channel_binding", "options")
# The password runs to the last @ before the query, where libpq would stop at the first.
_CREDENTIALS = re.compile(r"(\w+://[^:/?]*:)((?:(?!\?\w+=).)*)@", re.DOTALL)


def join_server(url: str) -> Server:
    given = url_options(url)
    home = _on_loopback(given) or _resolved(given)
    return Server(home, f"at {home.host}:{home.port}", shared=True)


def url_options(url: str) -> dict[str, Any]:
    """The libpq options in `url`. An error repeats no part of it, since any part may be a misplaced password."""
    if (login := _CREDENTIALS.match(url)) and not re.fullmatch(r"\d+/[^/]*", login[2]):
        scheme, _, user = login[1].partition("://")
        url = f"{scheme}://{user.replace('@', '%40')}{quote(unquote(login[2]), safe='')}@{url[login.end() :]}"
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        options = None
    if (
        options is None
        or "@" in str(options.get("dbname"))
        or not re.fullmatch(r"[\d,]*", str(options.get("port", "")))
    ):
        raise CannotRun(
            "The PostgreSQL URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, "
            "with libpq's options only, and percent-encode any of @ / ? % in the password."
        )
    return options


def _on_loopback(given: dict[str, Any]) -> Database | None:
    """A whole login at 127.0.0.1, as `Server.url` gives, owes nothing to PG* variables that are meant for elsewhere."""
    if given.get("host") != "127.0.0.1" or given.keys() != {"dbname", "host", "port", "user", "password"}:
        return None
    return Database(given["dbname"], given["host"], int(given["port"]), given["user"], given["password"])


def _resolved(given: dict[str, Any]) -> Database:
    """Logs in as psql would, and writes down what PG* variables, a service or a password file contributed."""
    defaults = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": CONNECT_SECONDS}
    if given.get("host") and "hostaddr" not in given:
        given = {**given, "hostaddr": ""}  # Or PGHOSTADDR would lead to another server than the one named.
    try:
        with psycopg.connect(autocommit=True, **{**defaults, **given}) as conn:
            used = {option.keyword.decode(): option.val.decode() for option in conn.pgconn.info if option.val}
            wanted = {*given, *(keyword for keyword, name in VARIABLES.items() if name in os.environ)}
            wanted |= {*_FROM_SERVICE} if "service" in used else set()
            if not given.get("hostaddr"):
                wanted.discard("hostaddr")
            options = tuple((key, value) for key, value in used.items() if key in wanted and key not in _LOGIN)
            info = conn.info
            return Database(info.dbname, info.host, info.port, info.user, info.password, options)
    except psycopg.Error as error:
        login = Database("", "", 0, "", given.get("password") or os.environ.get("PGPASSWORD", ""))
        raise CannotRun(f"Cannot connect to the PostgreSQL server: {login.redact(str(error))}") from None
