"""A whole suite tied to one database: its lifecycles, the links between them, and its driven events."""

from collections import defaultdict

from statefence.postgres.catalog import Catalog, Connection, quote
from statefence.steps.action import Action
from statefence.steps.drivers.parameters import Signature, bind
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.lifecycle import Lifecycle, Link
from statefence.suite.load import Suite
from statefence.suite.sql import Statement, expression, parse, qualified_relations


class System:
    """Making one checks every name and statement of the suite against the database, and imports its code."""

    def __init__(self, suite: Suite, conn: Connection, catalog: Catalog) -> None:
        self.suite, self.catalog = suite, catalog
        self.marks: defaultdict[int, list[str]] = defaultdict(list)
        """Per table, what the change log must evaluate on each row."""
        self.lifecycles: dict[str, Lifecycle] = {}
        self.on_table: dict[int, list[Lifecycle]] = {}
        for spec in suite.specs.values():
            if spec.table is not None:
                stored = catalog.locate(spec)
                self.lifecycles[spec.name] = lifecycle = Lifecycle(conn, stored, self.marks[stored.table.oid])
                self.on_table.setdefault(stored.table.oid, []).append(lifecycle)
                if spec.expression is not None:
                    text = f"select {stored.state} from {stored.table.sql} {quote(stored.table.name)}"
                    with conn.transaction():
                        bind(conn, Statement(text), Signature({}, complete=True), spec.place("expression"))
        for lifecycle in self.lifecycles.values():
            for key in lifecycle.table.foreign_keys:
                others = (other for other in self.on_table.get(key.target, ()) if other.key == key.target_columns)
                lifecycle.references += [(other, key.columns) for other in others]
        self.journals = {catalog.table(name, suite.place("journals")).oid for name in suite.settings.journals}
        self.actions = {
            action.name: action
            for spec in suite.specs.values()
            for name, event in spec.events.items()
            if event.driven and (action := Action(spec, name, self.lifecycles))
        }
        self.links = [
            self._link(parent, index)
            for parent in self.lifecycles.values()
            for index in range(len(parent.spec.children))
        ]
        for event in filter(None, [*(link.closed_by for link in self.links), *(i.settles for i in suite.invariants)]):
            self.actions[event].is_request = False
        self._bind(conn)

    def actions_of(self, lifecycle: str) -> list[Action]:
        names = (f"{lifecycle}.{name}" for name in self.suite.specs[lifecycle].events)
        return [self.actions[name] for name in names if name in self.actions]

    def _link(self, parent: Lifecycle, index: int) -> Link:
        entry = parent.spec.children[index]
        child, place = self.lifecycles[entry.spec], parent.spec.place("children", index, "via")
        via = child.table.names(entry.via, place)
        if len(via) != len(parent.key):
            problem = f"The key of {parent.name} is ({', '.join(parent.key)}). Give 'via' one column for each."
            raise parent.spec.error(problem, "children", index, "via")
        link = Link(parent, child, via, entry, index, self.suite.closer(parent.spec, entry))
        parent.children.append(link)
        child.parents.append(link)
        if link.closed_by:
            self.actions[link.closed_by].closes.add(child)
        return link

    def _bind(self, conn: Connection) -> None:
        """A handle has the fields that its grants return, so those come first."""
        granters: defaultdict[tuple[Lifecycle | None, str | None], list[Action]] = defaultdict(list)
        for action in self.actions.values():
            granters[action.lifecycle, action.grants].append(action)
            action.moves |= {child for moved in action.moves for child in moved.descendants}
            action.reaches = action.moves.union(action.closes, *(closed.descendants for closed in action.closes))
        for action in sorted(self.actions.values(), key=lambda action: (bool(action.holds), not action.grants)):
            handle = Signature({}, complete=True)
            if action.holds:
                drivers = [getattr(granter, "driver", None) for granter in granters[action.holds]]
                known = [driver for driver in drivers if isinstance(driver, SqlDriver)]
                fields = {name: oid for driver in known for name, oid in driver.returns.items()}
                handle = Signature(fields | action.holds[0].key_types, complete=0 < len(known) == len(drivers))
            action.bind(conn, self.suite, handle)
            if action.event.when is not None:
                names = qualified_relations(parse(f"select {expression(action.event.when).text}"))
                tables = (self.catalog.find(quote(*name)) for name in names)
                action.reads = frozenset(table.root or table.oid for table in tables if table)
