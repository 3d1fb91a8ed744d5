"""Lays out a counterexample as a table of what changed in each step."""

import re
from collections.abc import Iterator
from itertools import pairwise

from statefence.suite.findings import Table
from statefence.tla.output import Code, Output
from statefence.tla.values import Function, Value, parse, show

STEPS_SHOWN = 200
_VARIABLE = re.compile(r"^(?:/\\ )?(\w+) = ", re.MULTILINE)
_ACTION = re.compile(r"<(.+?) line \d+, col .*>", re.DOTALL)
Cells = tuple[str, str, str, str, str]


def counterexample(output: Output) -> tuple[Table, ...]:
    texts = output.texts(Code.STATE) or output.texts(Code.INVARIANT_AT_START, Code.PROPERTY_AT_START)[:1]
    states = [("", {}), *map(_state, texts)]
    steps = [
        _step(str(number), action if number > 1 else "Initial state", before, after)
        for number, ((_, before), (action, after)) in enumerate(pairwise(states), 1)
    ]
    if (hidden := len(steps) - STEPS_SHOWN) > 0:
        steps[STEPS_SHOWN // 2 : -STEPS_SHOWN // 2] = [[("", f"({hidden:,} more steps)", "", "", "")]]
    for text in output.texts(Code.BACK_TO_STATE):
        if (number := re.search(r"\d+", text)) and 0 < int(number[0]) < len(states):
            steps.append(_step("", _action(text), states[-1][1], states[int(number[0])][1]))
            steps.append([("", f"back to state {number[0]}, for ever", "", "", "")])
    if output.texts(Code.STUTTERING):
        steps.append([("", "stuttering: no step, for ever", "", "", "")])
    rows = tuple(row for step in steps for row in step)
    return (Table(rows, ("", "action", "variable", "from", "to")),) if rows else ()


def changes(name: str, old: Value, new: Value) -> Iterator[tuple[str, str, str]]:
    """The smallest parts of a value that differ."""
    if isinstance(old, Function) and isinstance(new, Function) and dict(old.pairs).keys() == dict(new.pairs).keys():
        before = dict(old.pairs)
        for key, value in new.items:
            part = f".{key}" if type(key) is str and key.isidentifier() else f"[{show(key)}]"
            yield from changes(name + part, before[key], value)
    elif show(old) != show(new):
        yield name, show(old), show(new)


def _state(text: str) -> tuple[str, dict[str, str]]:
    head, *parts = _VARIABLE.split(text)
    values = (re.sub(r"\s*\n\s*", " ", value.strip()) for value in parts[1::2])
    return _action(head), dict(sorted(zip(parts[::2], values, strict=True)))


def _action(head: str) -> str:
    found = _ACTION.search(head)
    return found[1] if found else ""


def _step(number: str, action: str, before: dict[str, str], after: dict[str, str]) -> list[Cells]:
    changed: list[tuple[str, str, str]] = []
    for name, text in after.items():
        if (old := before.get(name, "")) != text:
            try:
                changed += changes(name, parse(old), parse(text))
            except ValueError:
                changed.append((name, old, text))
    first, *rest = changed or [("", "", "")]
    return [(number, action, *first), *(("", "", *change) for change in rest)]
