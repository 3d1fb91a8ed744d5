"""Has TLC write out a model's state graph, and loads it into networkx.

TLC's own dump lacks the arguments of actions in most releases, and cannot tell an action that is disabled from one that
a CONSTRAINT cut off. So a generated module, which extends the model, prints each state and each step as TLC meets it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx

from statefence.suite.errors import SuiteError
from statefence.suite.files import Key
from statefence.tla.behaviour import changes
from statefence.tla.mapping import Action, Mapping
from statefence.tla.models import Model
from statefence.tla.output import Code, Output
from statefence.tla.tlc import Tlc
from statefence.tla.values import Function, Reader, Value
from statefence.tla.verdict import trouble

MAX_STATES = 20_000
MODULE = "StatefenceGraph"
_KEPT = ("CONSTANT", "SPECIFICATION", "INIT", "NEXT", "CONSTRAINT", "ACTION_CONSTRAINT")
_PRINTED = re.compile(r'^<<\s*"statefence (?:state|step)"', re.MULTILINE)
Line = tuple[str, Key]
"""A line of the generated module, and the key of the mapping that it comes from."""


@dataclass(frozen=True)
class Call:
    """An action with its arguments, in one state."""

    action: str
    label: str
    enabled: bool
    leaves_bound: bool
    """It has a step that a constraint cuts off."""
    must_refuse: bool
    values: dict[Key, Value]
    """Of the action's `expressions`."""


@dataclass(frozen=True)
class State:
    variables: dict[str, Value]
    """Those of the mapping."""
    calls: dict[str, Call]
    broken: bool
    """It breaks the invariant that the configuration is expected to."""


class Transition(NamedTuple):
    source: int
    target: int
    label: str


@dataclass(frozen=True)
class Graph:
    """States are numbered as TLC found them, breadth first. An edge's key is the label of its call."""

    edges: "nx.MultiDiGraph[int]" = field(default_factory=nx.MultiDiGraph)
    states: list[State] = field(default_factory=list)
    initial: list[int] = field(default_factory=list)

    def leaving(self, state: int) -> list[Transition]:
        return [Transition(state, target, str(key)) for target, keys in self.edges[state].items() for key in keys]

    def counterexample(self) -> list[Transition] | None:
        paths = nx.multi_source_dijkstra_path(self.edges, set(self.initial))
        ends = [path for end, path in paths.items() if self.states[end].broken]
        if not ends:
            return None
        shortest = min(ends, key=len)
        return [Transition(a, b, str(next(iter(self.edges[a][b])))) for a, b in pairwise(shortest)]


def load_graph(model: Model, mapping: Mapping, tlc: Tlc) -> Graph:
    """The whole graph, or, of a model that is expected to break an invariant, the part before it does."""
    lines = [(line, key) for text, key in _module(model, mapping) for line in text.split("\n")]
    config = "".join(text for key, text in model.sections if key in _KEPT)
    config += (
        f"\nACTION_CONSTRAINT statefence_step\nINVARIANT statefence_state statefence_small {model.expects or ''}\n"
    )
    output = tlc.run(model, MODULE, config, ["-deadlock"], "\n".join(line for line, _ in lines))
    broken = "".join(output.texts(Code.INVARIANT, Code.INVARIANT_AT_START))
    if "statefence_small" in broken:
        problem = f"The model has more than {MAX_STATES:,} states, too many to replay. Make its constants smaller."
        raise SuiteError(model.place, problem)
    if not (output.completed or broken):
        problem = trouble(model, output, tlc).message.replace("the model", "this mapping with its model", 1)
        numbers = re.findall(rf"at line (\d+)|[Ll]ine (\d+), col.* {MODULE}", problem)
        keys = [key for a, b in numbers for _, key in lines[int(a or b) - 1 :][:1] if key]
        raise mapping.file.error(problem, *next(iter(keys), ()))
    try:
        return _read(output, model, mapping)
    except ValueError as error:
        raise SuiteError(model.place, f"A state holds a value that cannot be read ({error}). Make it finite.") from None


def _module(model: Model, mapping: Mapping) -> Iterator[Line]:
    state = _tuple(model.variables())
    bound = [*(f"({name})'" for name in model.listed("CONSTRAINT")), *model.listed("ACTION_CONSTRAINT")]
    yield f"---- MODULE {MODULE} ----\nEXTENDS {model.module.stem}", ()
    yield "statefence_TLC == INSTANCE TLC\nstatefence_Naturals == INSTANCE Naturals", ()
    for number, expression in enumerate(mapping.variables):
        yield f"statefence_variable{number} ==\n{expression}", ("variables", expression)
    for number, (name, action) in enumerate(mapping.actions.items()):
        call = f"{name}({', '.join(action.for_)})" if action.for_ else name
        label = f"statefence_TLC!ToString({_tuple(action.for_)})"
        beyond = _tuple(f"ENABLED ({call} /\\ ~{each})" for each in bound)
        facts = _tuple([label, f"ENABLED {call}", beyond, action.refused_when, _tuple(action.expressions.values())])
        taken = f'IF {call} THEN {label} ELSE ""'
        yield f"statefence_calls{number} == {_for_each(action, facts)}", ("actions", name)
        yield f"statefence_taken{number} == {_for_each(action, taken)}", ("actions", name)
    variables = _tuple(f"statefence_variable{number}" for number in range(len(mapping.variables)))
    calls, taken = (_tuple(f"statefence_{x}{n}" for n in range(len(mapping.actions))) for x in ("calls", "taken"))
    facts = _tuple(['"statefence state"', state, variables, calls, model.expects or "TRUE"])
    yield f"statefence_state == statefence_TLC!PrintT({facts})", ()
    yield f'statefence_step == statefence_TLC!PrintT(<<"statefence step", {state}, {state}\', {taken}>>)', ()
    yield f'statefence_small == statefence_Naturals!<(statefence_TLC!TLCGet("distinct"), {MAX_STATES + 1})\n====\n', ()


def _tuple(items: Iterable[str]) -> str:
    return f"<<{', '.join(f'({item})' for item in items)}>>"


def _for_each(action: Action, element: str) -> str:
    """Nested, so that one parameter's set may depend on another."""
    found = f"{{{element}}}"
    for name, domain in reversed(action.for_.items()):
        found = f"UNION {{{found} : {name} \\in ({domain})}}"
    return found


def _read(output: Output, model: Model, mapping: Mapping) -> Graph:
    graph, numbers, steps = Graph(), dict[Function, int](), list[list[Any]]()
    for printed in _PRINTED.finditer(output.text):
        kind, *parts = Reader(output.text, printed.start()).value().values
        if kind == "statefence step":
            steps.append(parts)
        elif numbers.setdefault(parts[0], number := len(numbers)) == number:
            graph.states.append(_state(mapping, *parts[1:]))
            graph.edges.add_node(number)
            graph.initial.extend([] if steps else [number])
    if not graph.initial or (output.completed and len(numbers) < output.states):
        raise SuiteError(model.place, "Some states cannot be told apart. Declare every variable with VARIABLES.")
    for old, new, taken in steps:
        pairs = zip(mapping.actions, taken.values, strict=True)
        if not (labels := [_label(name, each) for name, arguments in pairs for each in sorted(arguments) if each]):
            _refuse_unmapped(model, mapping, old, new)
        for label in labels:
            graph.edges.add_edge(numbers[old], numbers[new], label)
    return graph


def _state(mapping: Mapping, variables: Function, facts: Function, holds: bool) -> State:
    calls = {}
    for (name, action), instances in zip(mapping.actions.items(), facts.values, strict=True):
        for arguments, enabled, beyond, refusable, values in sorted((i.values for i in instances), key=lambda i: i[0]):
            label, given = _label(name, arguments), dict(zip(action.expressions, values.values, strict=True))
            if not isinstance(refusable, bool):
                raise mapping.file.error("This must be TRUE or FALSE in each state.", "actions", name, "refused_when")
            calls[label] = Call(name, label, enabled, any(beyond.values), refusable and not enabled, given)
    return State(dict(zip(mapping.variables, variables.values, strict=True)), calls, not holds)


def _label(action: str, arguments: str) -> str:
    inner = arguments[2:-2].strip()
    return f"{action}({inner})" if inner else action


def _refuse_unmapped(model: Model, mapping: Mapping, old: Function, new: Function) -> None:
    """A step that changes nothing needs no event."""
    pairs = zip(model.variables(), old.values, new.values, strict=True)
    if changed := [f"{part} from {a} to {b}" for pair in pairs for part, a, b in changes(*pair)]:
        problem = f"No mapped action takes this step of the model: {', '.join(changed)}."
        raise mapping.file.error(f"{problem} Add its action, or widen the action's 'for'.", "actions")
