"""A `specs/NAME.toml` file: one lifecycle."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, PrivateAttr, StrictBool, model_validator

from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.event import Event, Expression
from statefence.suite.files import Key, Model, Names, TomlFile, mistake, one_of

MAX_STATES = 200
MAX_EVENTS = 500

Damage = Literal["trust", "tenancy", "data-loss", "stuck-work"]
Guard = Literal["none", "terminal", "edges"]
Guess = Literal["table", "key", "states", "initial", "terminal", "children", "events"]
Answer = Literal["nothing", "all", "part", "refused", "harmless", "applies"]
Answers = Annotated[
    tuple[Annotated[Answer, one_of("answer", Answer)], ...],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=Answer | list[Answer]
    ),
]

_UNITS = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile("".join(rf"(?:(\d{{1,6}}){unit})?" for unit in _UNITS))


def duration(text: str) -> timedelta:
    """Reads a duration as Prometheus writes it, such as `5m` or `1h30m`."""
    match = _DURATION.fullmatch(text)
    if not text or not match:
        raise ValueError(f"Write a duration as 30s, 5m, 1h30m or 2d, not {text!r}.")
    return timedelta(seconds=sum(int(n or 0) * unit for n, unit in zip(match.groups(), _UNITS.values(), strict=True)))


def _duration(text: str) -> str:
    try:
        duration(text)
    except ValueError as error:
        raise mistake(str(error)) from None
    return text


def _stored_values(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        pairs = [(name, name) for name in value]
    elif isinstance(value, dict) and all(isinstance(code, str | int) for code in value.values()):
        pairs = [(name, str(code).lower() if isinstance(code, bool) else str(code)) for name, code in value.items()]
    else:
        raise mistake("Write a list of names, or a table of names and stored values such as { queued = 0, done = 1 }.")
    if len(pairs) > MAX_STATES:
        raise mistake(f"A lifecycle has from 1 to {MAX_STATES} states, not {len(pairs)}.")
    codes = [code for _, code in pairs]
    for code in codes:
        if codes.count(code) > 1:
            raise mistake(f"'{code}' stands twice. Give each state once, with a value of its own.")
    return dict(pairs)


class Implied(Model):
    """The columns that one state implies."""

    set: Names = ()
    """Columns that are not NULL in this state."""
    null: Names = ()
    """Columns that are NULL in this state."""


class Reason(Model):
    """The reason that a parent's end hands to its children."""

    parent: Expression
    """A SQL expression on the parent."""
    child: str
    """The child's column that must carry it."""


class Child(Model):
    """A lifecycle whose rows must end when their parent does."""

    spec: str
    """The child's lifecycle."""
    via: Annotated[Names, Field(min_length=1, json_schema_extra={"minItems": 1})]
    """The child's column that holds the parent's key; a list for a composite key."""
    reason: Reason | None = None
    when: Expression | None = None
    """Which children must close."""
    closed_by: str | None = None
    """The event that delivers a durable close. Without it, the parent's transaction closes the children."""


class Overdue(Model):
    """How long a row may stay in one state on a live database."""

    after: Annotated[str, AfterValidator(_duration)]
    """The limit, such as `15m`."""
    since: Expression | None = None
    """When the row entered the state. Default: the spec's `since`."""


class Expected(Model):
    """What a crash, a replay and a retry may do to a row in one state."""

    crash: Answers | None = None
    replay: Answers | None = None
    retry: Answers | None = None


class Spec(Model):
    """One lifecycle."""

    draft: tuple[Annotated[Guess, one_of("key", Guess)], ...] | None = None
    """Marks the spec as unfinished, and lists the keys whose values are guesses or unknown."""
    table: str | None = None
    """The table, which may be schema-qualified or quoted. Leave it out for a lifecycle that is not stored."""
    column: str | None = None
    """The column that holds the state."""
    expression: Expression | None = None
    """A SQL expression that gives the state, where no one column does."""
    key: Names = ()
    """Columns that identify a row. Default: the primary key."""
    states: Annotated[
        dict[str, str], BeforeValidator(_stored_values, json_schema_input_type=list[str] | dict[str, str | int | bool])
    ]
    """The closed set: names, or a table of names and stored values."""
    initial: Names
    """States in which a row may start."""
    terminal: Names = ()
    """States with no exit."""
    continuing: str | None = None
    """The reason why there is no terminal state."""
    gone: str | None = None
    """The state of a row that has been deleted."""
    damage: Annotated[Damage, one_of("damage", Damage)] = "stuck-work"
    """What a wrong transition costs."""
    writers: PositiveInt = 1
    """How many places write the state."""
    guard: Annotated[Guard, one_of("guard", Guard)] = "none"
    """What the database itself refuses."""
    metadata: StrictBool = False
    """The guard must allow an update that keeps a terminal state."""
    clock: Names = ()
    """Time columns that move into the past when a walk lets time pass: `column`, or `table.column`."""
    implies: dict[str, Implied] = Field(default_factory=dict)
    """Per state, columns that are set and columns that are NULL."""
    children: tuple[Child, ...] = ()
    """Lifecycles whose rows must end when this one's row does."""
    events: dict[str, Event] = Field(default_factory=dict)
    """The transition table."""
    probe: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Values for the schema phase's probe rows: per table, or per state, columns and their values."""
    enum: str | None = None
    """The Python enum that this spec describes, as `package.module:Class`, where its name does not tell."""
    since: Expression | None = None
    """The time from which a row's age is counted on a live database."""
    overdue: dict[str, Overdue] = Field(default_factory=dict)
    """Per state, how long a row may stay in it on a live database."""
    answers: dict[str, Expected] = Field(default_factory=dict)
    """Per state, what a crash, a replay and a retry may do."""

    _name: str = PrivateAttr("")
    _file: TomlFile = PrivateAttr(TomlFile("", ""))

    @classmethod
    def from_file(cls, name: str, file: TomlFile) -> Self:
        spec = file.parse(cls)
        spec._name, spec._file = name, file
        return spec

    @cached_property
    def name(self) -> str:
        return self._name

    @property
    def undriven(self) -> list[str]:
        """The events that nothing can trigger."""
        return [name for name, event in self.events.items() if not (event.driven or event.by_parent)]

    @cached_property
    def edges(self) -> frozenset[tuple[str, str]]:
        """Every edge of the transition table, those of operators too."""
        return frozenset(edge for event in self.events.values() for edge in event.edges)

    @cached_property
    def stored(self) -> dict[str, str]:
        """The stored value of each state that an existing row can be in."""
        return {name: value for name, value in self.states.items() if name != self.gone}

    def guesses(self, *keys: Guess) -> bool:
        """Whether any of the `keys` is a guess or unknown."""
        return not set(keys).isdisjoint(self.draft or ())

    def place(self, *key: str | int) -> Place:
        return self._file.place(*key)

    def error(self, problem: str, *key: str | int) -> SuiteError:
        return self._file.error(problem, *key)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.states and not self.guesses("states"):
            raise mistake(f"A lifecycle has from 1 to {MAX_STATES} states, not 0.", "states")
        if self.table is None:
            self._nothing_stored()
        elif (self.column is None) == (self.expression is None):
            raise mistake("Say where the state is, with either 'column' or 'expression'.", "table")
        if len(self.events) > MAX_EVENTS:
            raise mistake(f"A lifecycle has at most {MAX_EVENTS} events, not {len(self.events)}.", "events")
        for key, state in self._states_named():
            if state not in self.states:
                raise mistake(unknown("state", state, self.states), *key)
        for state, implied in self.implies.items():
            if both := set(implied.set) & set(implied.null):
                raise mistake(f"'{min(both)}' cannot be both set and null. Keep one.", "implies", state)
        for state, overdue in self.overdue.items():
            if not (overdue.since or self.since):
                raise mistake("Say from when the limit counts, with 'since'.", "overdue", state)
        return self

    def _nothing_stored(self) -> None:
        for key in ("column", "expression", "key", "gone", "implies", "children", "probe", "since", "overdue"):
            if getattr(self, key):
                raise mistake(f"'{key}' needs 'table'. Add the table, or remove it.", key)
        if self.guard != "none":
            raise mistake("'guard' needs 'table'. Add the table, or remove it.", "guard")
        for name, event in self.events.items():
            if event.driven and (event.from_ or event.creates):
                raise mistake("A driver that moves rows needs 'table' to be judged. Add it.", "events", name)

    def _states_named(self) -> Iterator[tuple[Key, str]]:
        for key in ("initial", "terminal"):
            yield from (((key,), state) for state in getattr(self, key))
        for key in ("implies", "overdue", "answers"):
            yield from (((key, state), state) for state in getattr(self, key))
        if self.gone is not None:
            yield ("gone",), self.gone
        for name, event in self.events.items():
            for key, states in (("from", event.from_), ("to", event.to), ("creates", event.creates)):
                yield from ((("events", name, key), state) for state in states)
