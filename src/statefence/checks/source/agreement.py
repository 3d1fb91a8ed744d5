"""Pairs each enum with its spec, and compares their states and edges."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from statefence.checks.source.graphs import Contract, named_enum
from statefence.checks.source.naming import snake, specs_named_after, subjects
from statefence.checks.source.program import Program
from statefence.suite.findings import Finding, Note, Result
from statefence.suite.load import Suite
from statefence.suite.spec import Spec

Matches = Mapping[Contract, list[Spec]]


def match_specs(contracts: Sequence[Contract], program: Program, suite: Suite) -> Matches:
    """By a spec's `enum`, else by name, else by states. No spec serves two enums."""
    named = {name: named_enum(spec, program) for name, spec in suite.specs.items()}
    matches = {found: [suite.specs[name] for name in named if named[name] is found.enum] for found in contracts}
    claims = []
    for contract in (contract for contract in contracts if not matches[contract]):
        alike = specs_named_after(contract.enum, suite)
        for spec in (spec for spec in suite.specs.values() if spec.enum is None):
            shared = len(_states(contract, spec)) / max(len(contract.members), len(spec.stored))
            by_name = spec.name in alike
            if by_name or shared > 0.5:
                agrees = not any(_differences(contract, spec))
                claims.append(((by_name and shared > 0, shared, agrees, _kinship(contract, spec)), contract, spec))
    taken = set()
    for _, contract, spec in sorted(claims, key=lambda claim: claim[0], reverse=True):
        if not matches[contract] and spec.name not in taken:
            matches[contract].append(spec)
            taken.add(spec.name)
    return matches


def lifecycle_of(contract: Contract, matches: Matches) -> str:
    """The name of its spec, or else of the enum."""
    return matches[contract][0].name if matches[contract] else snake(contract.enum.qualname)


def check_agreement(matches: Matches) -> Iterator[Result]:
    for contract, specs in matches.items():
        enum = contract.enum
        if not specs:
            yield Finding(
                rule="source/no-spec",
                lifecycle=lifecycle_of(contract, matches),
                message=f"{enum.qualname} states its transitions in {contract.through}, but no spec describes it.",
                mend=f'Write a spec for it. If it has one, add enum = "{enum.path}" to that spec.',
                place=enum.place(),
            )
        for spec in specs:
            yield from _differences(contract, spec)
            if contract.edges is None:
                yield Note(f"{enum.qualname} states no transitions, so only its states were compared with {spec.name}.")


def _kinship(contract: Contract, spec: Spec) -> int:
    return len(set(snake(spec.name).split("_")).intersection("_".join(subjects(contract.enum)).split("_")))


def _states(contract: Contract, spec: Spec) -> dict[str, str]:
    """The state that each member stands for. Some libraries store a member's value, and some its name."""
    stored = {value: state for state, value in spec.states.items()}
    by_value = {name: stored[value] for name, value in contract.members.items() if value in stored}
    folded = {state.casefold(): state for state in spec.states}
    if by_value:
        return {name: state for name, state in by_value.items() if folded.get(name.casefold(), state) == state}
    if spec.column is None or all(value.isdigit() for value in contract.members.values()):
        stored = {value.casefold(): state for value, state in stored.items()}
        return {name: stored[name.casefold()] for name in contract.members if name.casefold() in stored}
    return {name: stored[name] for name in contract.members if name in stored}


def _differences(contract: Contract, spec: Spec) -> Iterator[Finding]:
    enum, file, states = contract.enum.qualname, spec.place().file, _states(contract, spec)
    finding = partial(Finding, lifecycle=spec.name, place=contract.enum.place())
    extra = [f"{name} = {value!r}" for name, value in contract.members.items() if name not in states]
    missing = [
        state if state == value else f"{state} = {value!r}"
        for state, value in spec.stored.items()
        if state not in states.values()
    ]
    if extra or missing:
        yield finding(
            rule="source/states-differ",
            message=_only(f"Only {enum} has", extra, f"Only {file} has", missing),
            mend="Give both the same states, with the same stored values.",
        )
    if contract.fault:
        yield finding(
            rule="source/broken-contract",
            message=f"The contract of {enum} is broken: {contract.through} {contract.fault}.",
            mend="Make it answer for every state, and name only members. A terminal state may need an empty entry.",
        )
    elif contract.edges is not None:
        coded = {(states[old], states[new]) for old, new in contract.edges if old in states and new in states}
        listed = {edge for edge in spec.edges if set(edge) <= set(states.values())}
        loops = {(state, state) for state in states.values()}
        # An enum that lets every state stay, the terminal ones too, means a call that changes nothing.
        if differing := (coded ^ listed) - (loops if loops <= coded else set()):
            allowed, refused = ([f"{old} -> {new}" for old, new in sorted(differing & own)] for own in (coded, listed))
            yield finding(
                rule="source/edges-differ",
                message=_only(f"Only {enum} allows", allowed, f"Only {file} lists", refused),
                mend=f"Correct {contract.through} or the spec's events, whichever is wrong.",
            )


def _only(one: str, ones: Sequence[str], other: str, others: Sequence[str]) -> str:
    return " ".join(f"{who} {', '.join(what)}." for who, what in ((one, ones), (other, others)) if what)
