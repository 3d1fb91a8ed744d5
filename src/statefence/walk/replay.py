"""Runs a saved trace again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from statefence.steps.executor import Executor
from statefence.steps.play import play, start_playing
from statefence.steps.step import Unrunnable
from statefence.steps.trace import Trace
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.findings import Finding, Result
from statefence.walk.explorer import Explorer
from statefence.walk.failures import told
from statefence.walk.machines import Machine, player_for, run_machine


def replay(executor: Executor, trace: Trace, file: str, machines: Sequence[Machine]) -> Iterator[Result]:
    """`file` is where the trace is, relative to the suite."""
    named = {machine.name: machine for machine in machines}
    if trace.machine is not None and trace.machine not in named:
        raise SuiteError(Place(file), unknown("machine", trace.machine, named))
    machine = named.get(trace.machine or "")
    explorer = Explorer(executor, machine.lifecycles if machine else (), {})
    if machine and not trace.steps:
        results = run_machine(machine, explorer, trace.seed)
    else:
        player = player_for(machine, explorer) if machine else partial(start_playing, executor)
        try:
            history = play(player, trace.steps, thorough=True)
        except Unrunnable as error:
            raise SuiteError(Place(file), f"{error}. Bring the trace in line with the suite, or delete it.") from None
        for record in [] if machine else history:
            explorer.note(record)
        for finding in sorted(history[-1].findings, key=lambda f: f.rule != trace.rule)[:1] if history else ():
            explorer.report(told(finding, history))
        results = explorer.results()
    path = str(executor.suite.root / file)
    for result in results:
        yield replace(result, trace=path, trace_text=None) if isinstance(result, Finding) else result
