"""Turns a mapped action, with the values that TLC worked out for it, into a step."""

from collections.abc import Mapping
from typing import Any

from statefence.steps.executor import Executor
from statefence.steps.step import Fresh, Ref, Send, Step, Unrunnable, argument
from statefence.suite.files import Key
from statefence.tla.mapping import Trigger
from statefence.tla.values import Value, plain


def step_for(trigger: Trigger, values: Mapping[Key, Value], executor: Executor) -> Step | None:
    """Raises `Unrunnable` where its row or its handle does not exist."""
    if trigger.event is None:
        return trigger.let
    action, world = executor.system.actions[trigger.event], executor.world

    def given(written: Any, *key: str) -> Any:
        return plain(values[key]) if key in values else None if written == {"null": True} else written

    row = handle = None
    if trigger.row is not None:
        row = world.row(_ref(action.spec.name, given(trigger.row, "row")))
    if action.holds:
        owner, name = action.holds
        wanted = _ref(name, given(trigger.handle, "handle"))
        kept = row.handles if row and row.lifecycle is owner else world.handles.get(name, [])
        kept = [each for each in kept if each.ref.kind == name and each.row.lifecycle is owner]
        if not 1 <= wanted.number <= len(kept):
            raise Unrunnable(f"{wanted} has not been granted at this point")
        handle = kept[wanted.number - 1]
    if action.kind == "names" and row is None:
        row = handle.row if handle and handle.row.lifecycle is action.lifecycle else world.row(Ref(action.spec.name, 1))
    args = []
    for offset, name in enumerate(action.event.args, 1):
        value = given(trigger.args.get(name, 1), "args", name)
        if name in action.row_args:
            value = world.row(_ref(action.row_args[name].name, value)).ref
        elif name not in trigger.args:
            value = (
                action.choices[name][0]
                if name in action.choices
                else Fresh(action.fresh_args[name], world.fresh + offset)
            )
        args.append((name, argument(value)))
    return Send(action.name, row.ref if row else None, handle.ref if handle else None, tuple(args))


def _ref(kind: str, number: Any) -> Ref:
    if type(number) is not int:
        raise Unrunnable(f"a {kind} is named by its number, and not by {number!r}")
    return Ref(kind, number)
