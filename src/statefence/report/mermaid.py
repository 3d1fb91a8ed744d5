"""Lifecycles as a Mermaid state diagram."""

import re
from collections.abc import Iterator, Sequence

from statefence.suite.spec import Spec

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_RESERVED = re.compile(
    r"state|statediagram|note|class|classdef|style|scale|click|href|default|hide|end|as|acctitle|accdescr"
    r"|root(_start|_end)?|.*direction|s\d+",
    re.IGNORECASE,
)
# Mermaid reads labels as Markdown, and takes any line that holds "direction LR" for an order.
_SYNTAX = re.compile(r"[^\w .,/-]|(?<![^\W_])_|_(?![^\W_])|^[ -]| $|(?<=\d)\.(?= )|d(?=irection\b)", re.IGNORECASE)


def diagram(specs: Sequence[Spec]) -> str:
    """Several lifecycles become composite states of one diagram."""
    lines = ["stateDiagram-v2"]
    for number, spec in enumerate(specs, 1):
        if len(specs) == 1:
            ids = {name: name if _is_plain(name) else f"s{index}" for index, name in enumerate(spec.states, 1)}
            lines += _body(spec, ids)
        else:
            ids = {name: f"l{number}s{index}" for index, name in enumerate(spec.states, 1)}
            body = (f"    {line}" for line in _body(spec, ids))
            lines += [f'    state "{_escaped(spec.name)}" as l{number} {{', *body, "    }"]
    return "\n".join(lines) + "\n"


def _body(spec: Spec, ids: dict[str, str]) -> Iterator[str]:
    arrows: dict[tuple[str, str], list[str]] = {("[*]", ids[state]): [] for state in spec.initial}
    for name, event in spec.events.items():
        for ends in [*(("[*]", ids[new]) for new in event.creates), *((ids[a], ids[b]) for a, b in event.edges)]:
            arrows.setdefault(ends, []).append(_escaped(name))
    arrows |= {(ids[state], "[*]"): [] for state in spec.terminal}
    joined = {end for ends in arrows for end in ends}
    for name, short in ids.items():
        if short != name or short not in joined:
            yield f'    state "{_escaped(name)}" as {short}'
    for (old, new), events in arrows.items():
        label = ", ".join(filter(None, events))
        yield f"    {old} --> {new}{f': {label}' if label else ''}"


def _is_plain(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name)) and not _RESERVED.fullmatch(name)


def _escaped(name: str) -> str:
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", name or " ")
