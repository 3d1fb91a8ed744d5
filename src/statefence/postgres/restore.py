"""Runs a schema file, passing over what a dump says about the server that it came from."""

import re
from contextlib import nullcontext

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from statefence.postgres.catalog import Connection
from statefence.postgres.commands import Command, outline, words
from statefence.postgres.database import Database
from statefence.postgres.scripts import Script
from statefence.suite.errors import Place, SuiteError

Failures = tuple[type[psycopg.Error], ...]

_NO_SUCH_ROLE = (errors.UndefinedObject, errors.InsufficientPrivilege, errors.InvalidParameterValue)
_ABSENT = (errors.UndefinedObject, errors.UndefinedTable, errors.UndefinedFunction, errors.InvalidSchemaName)
_EXCUSED: dict[str, Failures] = {
    r"alter [^,]* owner to \S+$": _NO_SUCH_ROLE,
    r"(grant|revoke|alter default privileges) .*\bmaintain\b": (*_NO_SUCH_ROLE, errors.SyntaxError),
    r"(grant|revoke|alter default privileges) ": _NO_SUCH_ROLE,
    r"set (session |local )?(role|session authorization|authorization) ": _NO_SUCH_ROLE,
    r"create schema (if not exists )?\S+ authorization \S+$": _NO_SUCH_ROLE,
    r"set (transaction_timeout|default_toast_compression|default_tablespace) ": _NO_SUCH_ROLE,
    r"comment on (extension|schema) ": (errors.InsufficientPrivilege,),
    r"create schema public$": (errors.DuplicateSchema,),
    # Roles outlive a database, so a second template on one server finds them made.
    r"create (role|user|group) (?!mapping )": (errors.DuplicateObject,),
    # Migration tools open the transaction that this expects, and here nobody else needs locking out.
    r"lock ": (errors.NoActiveSqlTransaction,),
}
_CLEANS = re.compile(r"drop |alter .* drop ")
_AUTHORIZATION = re.compile(r'\s+authorization\s+("[^"]*"|\w+)$', re.IGNORECASE)
_HEAD_LENGTH = 2000


def run_script(script: Script, database: Database) -> None:
    """Each file has a session of its own, so that its settings end with it. A transaction left open is committed."""
    with database.connect() as conn:
        conn.prepare_threshold = None
        for statement in script.statements:
            try:
                _run(conn, statement, script.is_dump)
                if statement is script.statements[-1]:
                    conn.commit()
            except psycopg.Error as error:
                line = statement.line + statement.text.count("\n", 0, int(error.diag.statement_position or 0))
                raise SuiteError(Place(script.file, line), database.redact(_message(error))) from None


def _run(conn: Connection, statement: Command, in_dump: bool) -> None:
    head = outline(words(statement.text[:_HEAD_LENGTH]))
    if re.match(r"set (session )?(client_encoding|names) ", head):  # The file was UTF-8, whatever it says.
        return
    if statement.data is not None:
        with conn.cursor().copy(statement.text.encode()) as copy:
            copy.write(statement.data)
        return
    excused = next((failures for pattern, failures in _EXCUSED.items() if re.match(pattern, head)), ())
    if in_dump and _CLEANS.match(head):  # pg_dump --clean drops what an empty database does not have.
        excused = _ABSENT
    in_transaction = conn.info.transaction_status == TransactionStatus.INTRANS
    try:
        with conn.transaction() if excused and in_transaction else nullcontext():
            # Binary results need the extended protocol, in which the server runs one statement and never two.
            conn.execute(statement.text.encode(), binary=True)
    except excused:
        if head.startswith("create schema ") and " authorization " in head:
            conn.execute(_AUTHORIZATION.sub("", statement.text).encode(), binary=True)


def _message(error: psycopg.Error) -> str:
    said = error.diag
    parts = (said.message_primary or str(error), said.message_detail, said.message_hint, said.context)
    return "PostgreSQL says: " + "\n".join(filter(None, parts))
