"""A `tla/NAME.toml` file: it ties a model's actions to events, and its variables to queries."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from statefence.suite import sql
from statefence.suite.errors import unknown
from statefence.suite.files import Key, Model, TomlFile, mistake, one_of
from statefence.suite.load import Suite

Let = Literal["time", "settle"]


def _query(text: str) -> str:
    try:
        return sql.one_select(text)
    except sql.BadSql as error:
        raise mistake(str(error).replace("An invariant", "A query").partition(", which returns")[0]) from None


def _number(value: Any) -> Any:
    if type(value) not in (int, str):
        raise mistake('Give a number, or a TLA+ expression for one, such as "held[w]".')
    return value


Number = Annotated[int | str, BeforeValidator(_number)]


class Trigger(Model):
    """A step for the executor. With neither `event` nor `let`, the database has no part in it."""

    event: str | None = None
    """The event to send, as `spec.event`."""
    let: Annotated[Let, one_of("interlude", Let)] | None = None
    """In place of an event: time passes, or deliveries are drained."""
    row: Number | None = None
    """The row's number, in order of creation. Default: the handle's row, or else 1."""
    handle: Number | None = None
    """The handle's number among those granted on `row`, or among all without `row`."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Values, or `{ tla = "expression" }`. Default: the first listed value, row 1, or a fresh value."""

    @property
    def expressions(self) -> dict[Key, str]:
        """What TLC works out in each state."""
        numbers: dict[Key, str] = {(k,): v for k in ("row", "handle") if isinstance(v := getattr(self, k), str)}
        given = self.args.items()
        return {**numbers, **{("args", k): str(v["tla"]) for k, v in given if isinstance(v, dict) and [*v] == ["tla"]}}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.event and self.let:
            raise mistake("Keep one of 'event' and 'let'.", "let")
        for key in ("row", "handle", "args"):
            if key in self.model_fields_set and not self.event:
                raise mistake(f"'{key}' needs 'event'. Add it.", key)
        return self


class Action(Trigger):
    """One action of the model."""

    for_: dict[str, str] = Field(default_factory=dict, alias="for")
    """Its parameters in order, each with the TLA+ set that it ranges over."""
    refused_when: str = "TRUE"
    """A TLA+ condition. Where it holds and the action is disabled, the code must refuse the event."""
    may_refuse: StrictBool = False
    """The action also stands for the event being refused."""


class _Tables(Model):
    setup: tuple[Trigger, ...] = ()
    variables: Annotated[dict[str, Annotated[str, AfterValidator(_query)]], Field(min_length=1)]
    actions: Annotated[dict[str, Action], Field(min_length=1)]


@dataclass(frozen=True)
class Mapping:
    file: TomlFile
    setup: tuple[Trigger, ...]
    """The steps from the starting rows to the model's initial state."""
    variables: dict[str, str]
    """Per variable, or TLA+ expression on variables, the query that gives its value."""
    actions: dict[str, Action]


def read_mapping(path: Path, suite: Suite) -> Mapping:
    file = TomlFile.read(path, suite.root)
    tables = file.parse(_Tables)
    for index, trigger in enumerate(tables.setup):
        _check(trigger, suite, file, "setup", index)
        for key in trigger.expressions:
            raise file.error("The set-up comes before the model's first state. Give a plain value.", "setup", *key)
    for name, action in tables.actions.items():
        _check(action, suite, file, "actions", name)
    if not any(action.event for action in tables.actions.values()):
        raise file.error("No action has an 'event', so no code would run. Add one.", "actions")
    return Mapping(file, tables.setup, tables.variables, tables.actions)


def _check(trigger: Trigger, suite: Suite, file: TomlFile, *key: str | int) -> None:
    if trigger.event is None:
        return
    events = {f"{s.name}.{name}": e for s in suite.specs.values() for name, e in s.events.items() if e.driven}
    if (event := events.get(trigger.event)) is None:
        raise file.error(unknown("event with a driver", trigger.event, events), *key, "event")
    if event.holds and trigger.handle is None:
        raise file.error(f"{trigger.event} holds a {event.holds}. Say which, with 'handle'.", *key)
    if trigger.handle is not None and not event.holds:
        raise file.error(f"{trigger.event} holds no handle. Remove 'handle'.", *key, "handle")
    if trigger.row is not None and not event.names_row:
        raise file.error(f"{trigger.event} names no row. Remove 'row'.", *key, "row")
    for name in trigger.args:
        if name not in event.args:
            raise file.error(unknown("argument", name, event.args), *key, "args", name)
