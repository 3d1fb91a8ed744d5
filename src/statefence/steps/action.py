"""An event tied to its driver and to the database: what parameters it takes, and how its `when` is asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from statefence.postgres.catalog import Connection, quote
from statefence.postgres.oids import INT4, UNKNOWN
from statefence.steps.drivers.call import CallDriver
from statefence.steps.drivers.http import HttpDriver
from statefence.steps.drivers.outcome import Refusals
from statefence.steps.drivers.parameters import Bound, Parameters, Signature, bind, type_of
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.step import Fresh, Nested, Ref, Send, Unrunnable, argument
from statefence.steps.world import Handle, Row, World
from statefence.suite import sql
from statefence.suite.errors import Place, SuiteError
from statefence.suite.load import Suite, handle_named
from statefence.suite.spec import Spec

Kind = Literal["names", "picks", "creates", "rowless"]


@dataclass(frozen=True)
class Condition:
    """An event's `when`. It is asked of the row that the event names or has made, of every row, or of none."""

    bound: Bound
    of: Literal["row", "new row", "all rows", "nothing"]


class Action:
    def __init__(self, spec: Spec, name: str, lifecycles: Mapping[str, Lifecycle]) -> None:
        self.spec, self.short, self.name = spec, name, f"{spec.name}.{name}"
        self.event = event = spec.events[name]
        self.place = spec.place("events", name)
        self.lifecycle = lifecycles.get(spec.name)
        self.kind: Kind = (
            "creates" if event.creates else "names" if event.names_row else "picks" if event.from_ else "rowless"
        )
        self.sources, self.targets = frozenset(event.from_), frozenset(event.to or event.creates)
        self.grants, self.idempotent, self.operator = event.grants, event.idempotent, event.operator
        self.holds = _handle(event.holds, spec, lifecycles) if event.holds else None
        replaced = [event.grants] if event.grants and not event.shared else []
        self.supersedes = [_handle(handle, spec, lifecycles) for handle in (*event.revokes, *replaced)]
        self.arguments = tuple(event.args)
        self.choices = {key: tuple(map(argument, arg.values)) for key, arg in event.args.items() if arg.values}
        self.row_args = {key: lifecycles[arg.row] for key, arg in event.args.items() if arg.row}
        self._row_parameters = {
            key: [(parameter, column, lifecycle.reader(column)) for parameter, column in self._row_columns(key).items()]
            for key, lifecycle in self.row_args.items()
        }
        self.fresh_args = {key: arg.fresh for key, arg in event.args.items() if arg.fresh}
        self.moves = {lifecycles[moved] for moved in event.moves}
        """Lifecycles in which it may move any row."""
        self.reaches: set[Lifecycle] = set()
        """Those, and the ones in which it may move the rows that an ended parent has left."""
        self.is_request = bool(event.args)
        """False for an event that only takes the next piece of work, as a delivery does."""
        self.closes: set[Lifecycle] = set()
        """Children to which it delivers a durable close."""
        self.reads: frozenset[int] = frozenset()
        """The tables that subqueries of its `when` read."""
        self.condition: Condition | None = None
        self.driver: SqlDriver | CallDriver | HttpDriver
        if event.grants and (self.lifecycle is None or self.kind == "rowless"):
            raise spec.error("A handle belongs to a row. Give the event 'from' or 'creates'.", "events", name, "grants")

    def __repr__(self) -> str:
        return self.name

    def bind(self, conn: Connection, suite: Suite, handle: Signature) -> None:
        """Checks the driver and `when`. `handle` has the fields of the handle that it holds."""
        event, signature = self.event, self._signature(handle)

        def place(key: str) -> Place:
            return self.spec.place("events", self.short, key)

        refusals = Refusals(event.refusals, place("refusals"))
        if event.sql:
            self.driver = SqlDriver(conn, event.sql, signature, refusals, place("sql"))
        elif event.call:
            self.driver = CallDriver(event, signature, refusals, suite.root, place("call"))
        else:
            self.driver = HttpDriver(event, signature, refusals, place("http"))
        if event.when is not None:
            self.condition = self._condition(conn, sql.expression(event.when), signature, place("when"))

    @property
    def when_reads_handle(self) -> bool:
        others = {*self.event.args, *(self.lifecycle.key if self.lifecycle else ())}
        return self.condition is not None and not others.issuperset(self.condition.bound.parameters)

    def check_fit(self, send: Send, row: Row | None, handle: Handle | None) -> None:
        """A saved step may be older than the spec."""
        if (row and row.lifecycle) is not (self.lifecycle if self.kind == "names" else None):
            raise Unrunnable(f"{self.name} names {'a row of ' + self.spec.name if self.kind == 'names' else 'no row'}")
        if (handle and (handle.row.lifecycle, handle.ref.kind)) != self.holds:
            raise Unrunnable(f"{self.name} holds {'a ' + self.holds[1] if self.holds else 'no handle'}")
        if (send.args or self.arguments) and dict(send.args).keys() != self.event.args.keys():
            raise Unrunnable(f"{self.name} takes the arguments ({', '.join(self.event.args)})")

    def parameters(self, send: Send, row: Row | None, handle: Handle | None, world: World) -> Parameters:
        """Arguments win over the row's key, and that over the handle's fields."""
        values = Parameters()
        if handle is not None:
            values = handle.fields.plus({})
            if handle.row.lifecycle is not self.lifecycle:
                values |= {f"{handle.row.ref.kind}_{name}": value for name, value in handle.fields.items()}
        if row is not None:
            values.update(zip(row.lifecycle.key, row.key, strict=True))
        for name, value in send.args:
            if type(value) is Ref:
                values |= self._row_argument(name, world.row(value))
            elif type(value) is Fresh:
                world.fresh = max(world.fresh, value.number)
                values[name] = value.value
            else:
                values[name] = value.value if type(value) is Nested else value
        return values

    def _row_columns(self, name: str) -> dict[str, str]:
        """The parameters that a row argument gives, each with its column."""
        lifecycle, column = self.row_args[name], self.event.args[name].column
        if column is not None:
            return {name: lifecycle.table.column(column, self.spec.place("events", self.short, "args", name)).name}
        whole = {name: name if name in lifecycle.key else "id" if "id" in lifecycle.key else lifecycle.key[-1]}
        return whole | {f"{name}_{part}": part for part in lifecycle.key if len(lifecycle.key) > 1}

    def _row_argument(self, name: str, row: Row) -> dict[str, Any]:
        if self.row_args.get(name) is not row.lifecycle:
            raise Unrunnable(f"{self.name} has no argument '{name}' that takes a row of {row.ref.kind}")
        values = {}
        for parameter, column, read in self._row_parameters[name]:
            value = row.image[0][column]
            values[parameter] = value if value is None or isinstance(value, dict | list) else read(str(value))
        return values

    def _signature(self, handle: Signature) -> Signature:
        types = dict(handle.types)
        if self.holds and self.holds[0] is not self.lifecycle:
            types |= {f"{self.holds[0].name}_{name}": oid for name, oid in handle.types.items()}
        if self.lifecycle and self.kind == "names":
            types |= self.lifecycle.key_types
        for name, arg in self.event.args.items():
            if name in self.row_args:
                columns = self.row_args[name].table.columns
                types |= {parameter: columns[column].base_oid for parameter, column, _ in self._row_parameters[name]}
            else:
                types[name] = type_of(arg.values) if arg.values else INT4 if arg.fresh == "int" else UNKNOWN
        return Signature(types, handle.complete)

    def _condition(self, conn: Connection, when: sql.Statement, signature: Signature, place: Place) -> Condition:
        def bound(text: str, key: int = 0) -> Bound:
            with conn.transaction():
                return bind(conn, sql.Statement(text, when.parameters), signature, place, key)

        lifecycle = self.lifecycle
        if lifecycle is None or self.kind in ("creates", "rowless"):
            try:
                return Condition(bound(f"select where {when.text}"), "nothing")
            except SuiteError:
                if lifecycle is None or self.kind == "rowless":
                    raise
        source = f"from {lifecycle.table.sql} {quote(lifecycle.table.name)} where {when.text}"
        if self.kind == "picks":
            return Condition(bound(f"select {lifecycle.key_sql} {source}"), "all rows")
        of_row = bound(f"select {source} and {lifecycle.key_matches(len(when.parameters) + 1)}", len(lifecycle.key))
        return Condition(of_row, "row" if self.kind == "names" else "new row")


def _handle(name: str, spec: Spec, lifecycles: Mapping[str, Lifecycle]) -> tuple[Lifecycle, str]:
    owner, handle = handle_named(name, spec)
    if owner not in lifecycles:
        raise spec.error(f"The lifecycle '{owner}' has no table, so it has no handles. Give it one.", "events")
    return lifecycles[owner], handle
