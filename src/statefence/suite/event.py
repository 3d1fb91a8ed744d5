"""An `[events.NAME]` table: one row of a transition table, and the way to trigger it."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from statefence.suite.files import Model, Names, mistake, one_of
from statefence.suite.sql import BadSql, expression, statements

ANY_STATE = ""
FreshKind = Literal["uuid", "text", "int"]


def _readable_by(reader: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        try:
            reader(text)
        except BadSql as error:
            raise mistake(str(error)) from None
        return text

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _per_state(value: Any) -> Any:
    return value if isinstance(value, dict) else {ANY_STATE: value} if value != [] else {}


Expression = Annotated[str, _readable_by(expression)]


class Arg(Model):
    """Where the values of one argument come from. A plain list is short for `{ values = [...] }`."""

    values: tuple[Any, ...] = ()
    """Values to draw from. `{ null = true }` is NULL."""
    row: str | None = None
    """A lifecycle: the argument is the key of one of its rows."""
    column: str | None = None
    """With `row`: pass this column of the row, and not its key."""
    fresh: Annotated[FreshKind, one_of("kind of fresh value", FreshKind)] | None = None
    """A value that no earlier step has used."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [bool(self.values), self.row is not None, self.fresh is not None].count(True) != 1:
            raise mistake('Give a list of at least one value, { row = "spec" } or { fresh = "uuid" }.')
        if self.column and not self.row:
            raise mistake("'column' needs 'row'.", "column")
        return self


def _arg(value: Any) -> Any:
    if isinstance(value, list):
        return {"values": [None if item == {"null": True} else item for item in value]}
    if not isinstance(value, dict):
        raise mistake(f"Put the values to draw from in a list, as [{value!r}].")
    return value


class Event(Model):
    """One row of the transition table, and the way to trigger it."""

    from_: Names = Field((), alias="from")
    """The states in which the event is allowed."""
    ends: Annotated[dict[str, Names], BeforeValidator(_per_state, json_schema_input_type=Names | dict[str, Names])] = (
        Field(default_factory=dict, alias="to")
    )
    """The states that it may end in, or a table of them per `from` state. Without them it keeps the state."""
    creates: Names = ()
    """The initial state of the row that it inserts."""
    picks: StrictBool = False
    """The system chooses the rows, as a claim or a sweep does."""
    when: Expression | None = None
    """A SQL predicate on the row that must also hold."""
    operator: StrictBool = False
    """A person's intervention. It may leave a terminal state."""
    idempotent: StrictBool = False
    """A repeat may report success, provided that it changes nothing."""
    silent: StrictBool = False
    """The driver reports success whether or not a row matched, so only what it changes is judged."""
    optimistic: StrictBool = False
    """It may refuse while another event is under way, as with a version column."""
    grants: str | None = None
    """The handle that each returned row becomes."""
    shared: StrictBool = False
    """A later grant leaves this one current; only a revoke supersedes it."""
    holds: str | None = None
    """The handle that the event runs with: `name`, or `spec.name`."""
    revokes: Names = ()
    """Handles that it supersedes."""
    args: dict[str, Annotated[Arg, BeforeValidator(_arg, json_schema_input_type=list[Any] | Arg)]] = Field(
        default_factory=dict
    )
    """Further parameters, and where their values come from."""
    refusals: Annotated[
        tuple[str | int, ...], BeforeValidator(_listed, json_schema_input_type=str | int | list[str | int])
    ] = ()
    """SQLSTATEs, exception classes or HTTP statuses that mean "refused"."""
    moves: Names = ()
    """Lifecycles whose rows it may move, beyond its own row and that row's descendants."""
    by_parent: StrictBool = False
    """Only a parent's event takes this edge."""
    sql: Annotated[
        tuple[Annotated[str, _readable_by(statements)], ...], BeforeValidator(_listed, json_schema_input_type=Names)
    ] = ()
    """Statements to run in one transaction."""
    call: str | None = None
    """A Python function, as `package.module:function`."""
    http: str | None = None
    """A request, as `POST /jobs/{id}/cancel`."""
    body: Any = None
    """The request's JSON body. Default: the arguments and handle fields that the path and headers do not use."""
    headers: dict[str, str] = Field(default_factory=dict)
    """The request's headers. Their values may hold `{name}`."""
    reply: str | None = None
    """The dotted path to the rows in the JSON reply. Default: the whole reply."""

    @cached_property
    def to(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(state for states in self.ends.values() for state in states))

    @cached_property
    def edges(self) -> tuple[tuple[str, str], ...]:
        return tuple((old, new) for old in self.from_ for new in self.ends_from(old))

    def ends_from(self, state: str | None) -> tuple[str, ...]:
        return self.creates or self.ends.get(state or ANY_STATE, self.to)

    @property
    def driven(self) -> bool:
        return bool(self.sql or self.call or self.http)

    @property
    def names_row(self) -> bool:
        return bool(self.from_) and not self.picks

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.creates and (self.from_ or self.to):
            raise mistake("'creates' stands instead of 'from' and 'to'. Remove one or the other.", "creates")
        if self.to and not self.from_:
            raise mistake("'to' needs 'from'. For an event that inserts a row, write 'creates'.", "to")
        if self.ends and ANY_STATE not in self.ends and set(self.ends) != set(self.from_):
            raise mistake(f"Give 'to' one entry for each state in 'from': {', '.join(self.from_)}.", "to")
        if [bool(self.sql), bool(self.call), bool(self.http)].count(True) > 1:
            raise mistake("An event has one driver. Keep one of 'sql', 'call' and 'http'.")
        if "sql" in self.model_fields_set and not self.sql:
            raise mistake("The list of statements is empty. Write one, or remove the key.", "sql")
        if self.shared and not self.grants:
            raise mistake("'shared' describes a grant. Add 'grants', or remove it.", "shared")
        if self.call is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", self.call):
            raise mistake(f"Write the function as 'package.module:function', not {self.call!r}.", "call")
        if self.http is not None and not re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) /\S*", self.http):
            raise mistake(f"Write the request as 'POST /jobs/{{id}}/cancel', not {self.http!r}.", "http")
        for key in ("body", "headers", "reply"):
            if key in self.model_fields_set and not self.http:
                raise mistake(f"'{key}' belongs to an 'http' driver. Add one, or remove it.", key)
        return self
