"""Reads the states and edges of each enum that follows the transition contract."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statefence.checks.source.excerpt import excerpt
from statefence.checks.source.inference import is_enum
from statefence.checks.source.naming import is_named_like_a_state, likely_lifecycle, specs_named_after
from statefence.checks.source.program import Program
from statefence.checks.source.scopes import Scope
from statefence.checks.source.shapes import Shape, find_shapes, is_reachable
from statefence.suite.findings import Note, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Spec


@dataclass(frozen=True, eq=False)
class Contract:
    enum: Scope
    members: Mapping[str, str]
    """Each member's name and stored value."""
    edges: frozenset[tuple[str, str]] | None
    """Between members' names. None for an enum that a spec names, but that states no transitions."""
    through: str
    """The method or table that gave the edges."""
    fault: str
    """Why it gave none, if it is broken."""


def named_enum(spec: Spec, program: Program) -> Scope | None:
    if spec.enum is None:
        return None
    found = program.named(spec.enum, "enum", spec.place("enum"))[-1]
    if not is_enum(found, program):
        raise spec.error(f"{spec.enum} is not an enum. Name the class that lists the states.", "enum")
    return found


def read_contracts(program: Program, suite: Suite) -> tuple[list[Contract], list[Undecided | Note]]:
    named = [enum for spec in suite.specs.values() if (enum := named_enum(spec, program))]
    alike = [cls for cls in program.classes if is_enum(cls, program) and specs_named_after(cls, suite)]
    found = find_shapes(program, [*named, *alike])
    enums = [enum for enum, shapes in found.items() if (shapes or enum in named) and is_reachable(enum)]
    answers = _ask([_job(enum, found[enum], program) for enum in enums], program, suite) if enums else []
    contracts: list[Contract] = []
    remarks: list[Undecided | Note] = []
    for enum, answer in zip(enums, answers, strict=True):
        if "failure" in answer:
            message = (
                f"Cannot evaluate {enum.path}. {answer['failure'].rstrip('.')}. "
                "Make its module importable from the suite's folder, or list it under 'exclude' in [source]."
            )
            remarks.append(Undecided(likely_lifecycle(enum, suite), message, enum.place()))
        elif "fault" in answer and not (enum in named or enum in alike or is_named_like_a_state(enum)):
            # As for Piece.can_move_to(square): the method has the name of a contract, but takes no member.
            remarks.append(Note(f"{enum.path} is not checked: {answer['through']} {answer['fault']}."))
        elif "edges" in answer or enum in named:
            edges = frozenset(map(tuple, answer["edges"])) if "edges" in answer else None
            through, fault = answer.get("through", ""), answer.get("fault", "")
            contracts.append(Contract(enum, answer["members"], edges, through, fault))
        elif enum in alike:
            remarks.append(Note(f"{enum.path} is not checked: {found[enum][0].name} has no known form of contract."))
    for enum in (enum for enum, shapes in found.items() if shapes and not is_reachable(enum)):
        message = f"Cannot evaluate {enum.path}, as it is defined inside a function. Move it out."
        remarks.append(Undecided(likely_lifecycle(enum, suite), message, enum.place()))
    return contracts, remarks


def _job(enum: Scope, shapes: Sequence[Shape], program: Program) -> dict[str, Any]:
    if any(shape.kind == "predicate" for shape in shapes):
        # The method decides. A table matters only as far as the method reads it, or as a member that is no state.
        shapes = [shape for shape in shapes if shape.scope is enum]
    holders = {outer for shape in shapes for outer in shape.scope.outward} | set(enum.outward)
    shells = [holder for holder in holders if holder.is_class and not is_enum(holder, program)]
    names = [enum.name, *(shape.name for shape in shapes if shape.kind == "table")]
    local = all(shape.scope.file is enum.file for shape in shapes)
    return {
        "enum": [enum.file.module, enum.qualname],
        "file": str(enum.file.path),
        "package": enum.file.package,
        "excerpt": excerpt(enum.outward[-1], names, shells) if local else None,
        "shapes": [[shape.kind, shape.scope.file.module, _qualname(shape)] for shape in shapes],
    }


def _qualname(shape: Shape) -> str:
    private = shape.scope.is_class and shape.name.startswith("__") and not shape.name.endswith("__")
    name = f"_{shape.scope.name.lstrip('_')}{shape.name}" if private else shape.name
    return f"{shape.scope.qualname}.{name}".lstrip(".")


def _ask(jobs: list[dict[str, Any]], program: Program, suite: Suite) -> list[dict[str, Any]]:
    request = json.dumps({"path": [*map(str, program.bases), *sys.path], "jobs": jobs}).encode()
    command = [sys.executable, "-P", "-B", str(Path(__file__).with_name("probe.py"))]
    seconds = suite.settings.timeout
    try:
        child = subprocess.run(command, input=request, capture_output=True, cwd=suite.root, timeout=seconds)
        output, failure = child.stdout, f"Python stopped with status {child.returncode}"
    except subprocess.TimeoutExpired as late:
        output, failure = late.stdout or b"", f"The code took longer than the suite's timeout of {seconds:g} s"
    answers = [json.loads(line) for line in output.split(b"\n")[:-1]]
    return answers + [{"failure": failure}] * (len(jobs) - len(answers))
