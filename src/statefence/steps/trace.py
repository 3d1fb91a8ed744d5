"""A saved failure: its steps as readable JSON, with logical names, under a format number."""

import json
import re
from dataclasses import dataclass
from datetime import date, datetime, time
from os.path import relpath
from pathlib import Path
from typing import Any, get_args

from statefence.steps.step import Fault, Fresh, Interlude, Nested, Overlap, Ref, Send, Step, argument
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.files import read_text

FORMAT = 1
MAX_BYTES = 10 << 20
MAX_ACTORS = 8
_TIMES: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}


@dataclass(frozen=True)
class Trace:
    rule: str
    lifecycle: str
    message: str
    steps: tuple[Step, ...]
    machine: str | None = None
    """A machine in stateful/, as `file:Class`. Its own rules are no steps, so it is run again from `seed`."""
    seed: int = 0

    @property
    def overlaps(self) -> bool:
        return any(isinstance(step, Overlap) for step in self.steps)

    def dumps(self) -> str:
        head = {"format": FORMAT, "rule": self.rule, "lifecycle": self.lifecycle, "message": self.message}
        head |= {"machine": self.machine, "seed": self.seed} if self.machine else {}
        lines = [f"  {_json(key)}: {_json(value)}," for key, value in head.items()]
        steps = ",\n".join(f"    {_json(dump_step(step))}" for step in self.steps)
        return "\n".join(["{", *lines, '  "steps": [', *filter(None, [steps]), "  ]", "}", ""])

    @classmethod
    def loads(cls, text: str, file: str) -> "Trace":
        try:
            data = json.loads(text)
        except json.JSONDecodeError as error:
            raise SuiteError(Place(file, error.lineno), f"This is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise SuiteError(Place(file), "A value is too long or nests too deeply for a trace.") from None
        if not isinstance(data, dict) or "format" not in data or not isinstance(data.get("steps"), list):
            raise SuiteError(Place(file), "This is no trace: it needs 'format' and a list of 'steps'.")
        if data["format"] != FORMAT:
            raise SuiteError(Place(file), f"The trace has format {data['format']}, not {FORMAT}. Upgrade statefence.")
        if not isinstance(data.get("seed", 0), int) or not isinstance(data.get("machine", ""), str):
            raise SuiteError(Place(file), "'machine' is a name and 'seed' a whole number. Mend them.")
        steps = []
        for number, step in enumerate(data["steps"], 1):
            try:
                steps.append(load_step(step))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                why = error if type(error) is ValueError else "A part is missing or has the wrong form."
                raise SuiteError(Place(file), f"Cannot read step {number}. {why}") from None
        rule, lifecycle, message = (str(data.get(key, "")) for key in ("rule", "lifecycle", "message"))
        return cls(rule, lifecycle, message, tuple(steps), data.get("machine"), data.get("seed", 0))

    @classmethod
    def read(cls, path: Path, root: Path) -> "Trace":
        return cls.loads(read_text(path, root, limit=MAX_BYTES), relpath(path, root))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def dump_step(step: Step) -> dict[str, Any]:
    if isinstance(step, Send):
        names = {key: str(ref) for key, ref in (("row", step.row), ("handle", step.handle)) if ref}
        args = {name: _dump_value(value) for name, value in step.args}
        return {"event": step.event, **names, **({"args": args} if args else {})}
    if isinstance(step, Overlap):
        fault = {"fault": step.fault._asdict()} if step.fault else {}
        lapse = {} if step.time is None else {"time": step.time}
        return {"overlap": [dump_step(send) for send in step.sends], "schedule": step.schedule, **fault, **lapse}
    return {"let": step}


def _dump_value(value: Any) -> Any:
    if isinstance(value, Ref | Fresh):
        return {"row" if isinstance(value, Ref) else "fresh": str(value)}
    if isinstance(value, Nested):
        return {"value": value.value}
    return {type(value).__name__: value.isoformat()} if isinstance(value, date | time) else value


def load_step(data: dict[str, Any]) -> Step:
    if "let" in data:
        if data["let"] not in get_args(Interlude):
            raise ValueError(unknown("interlude", str(data["let"]), get_args(Interlude)))
        interlude: Interlude = data["let"]
        return interlude
    if "overlap" not in data:
        return _load_send(data)
    _only(data, "overlap", "schedule", "fault", "time")
    sends, fault = tuple(map(_load_send, data["overlap"])), Fault(**data["fault"]) if "fault" in data else None
    if not 1 <= len(sends) <= MAX_ACTORS:
        raise ValueError(f"An overlap has from 1 to {MAX_ACTORS} events.")
    if fault and (fault.kind not in ("cut", "lose") or fault.actor not in range(len(sends)) or fault.at < 0):
        raise ValueError("A fault is 'cut' or 'lose', on one of the overlap's actors, counted from 0.")
    return Overlap(
        sends, tuple(map(int, data.get("schedule", ()))), fault, int(data["time"]) if "time" in data else None
    )


def _load_send(data: dict[str, Any]) -> Send:
    _only(data, "event", "row", "handle", "args")
    row, handle = (Ref(*_numbered(data[key])) if key in data else None for key in ("row", "handle"))
    args = tuple((name, _load_value(value)) for name, value in data.get("args", {}).items())
    return Send(str(data["event"]), row, handle, args)


def _load_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return argument(value)
    _only(value, "row", "fresh", "value", *_TIMES)
    [(kind, inner)] = value.items()
    if kind in _TIMES:
        return _TIMES[kind].fromisoformat(inner)
    return argument(inner) if kind == "value" else (Ref if kind == "row" else Fresh)(*_numbered(inner))


def _numbered(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"(.+) (\d+)", text, re.DOTALL)):
        raise ValueError(f"Write a name and a number, as 'job 1', and not {text!r}.")
    return match[1], int(match[2])


def _only(data: dict[str, Any], *keys: str) -> None:
    for key in data:
        if key not in keys:
            raise ValueError(unknown("key", key, keys))
