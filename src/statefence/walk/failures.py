"""Turns steps that broke a rule into a finding: confirmed, shrunk, told step by step, and with its trace."""

from dataclasses import replace

from statefence.steps.attempt import Record
from statefence.steps.executor import Executor
from statefence.steps.play import Player, play
from statefence.steps.step import Unrunnable
from statefence.steps.story import story
from statefence.steps.trace import Trace
from statefence.suite.findings import Finding
from statefence.walk.shrink import Shrinker

CONFIRMATIONS = 3


def investigate(executor: Executor, player: Player, history: list[Record], machine: str | None = None) -> Finding:
    finding = history[-1].findings[0]
    # Each further try of an event that hangs would cost its whole time-out.
    if not finding.rule.endswith("/hang"):
        if confirmed := _recurrence(player, history, finding):
            shrinker = Shrinker(executor, player, *confirmed)
            shrinker.run()
            shrunk = shrinker.history is not confirmed[0] and _recurrence(player, shrinker.history, finding)
            history, finding = shrunk or confirmed
        else:
            finding = replace(finding, flaky=True)
    trace = Trace(finding.rule, finding.lifecycle, finding.message, tuple(r.step for r in history), machine)
    return replace(told(finding, history), trace_text=trace.dumps())


def told(finding: Finding, history: list[Record]) -> Finding:
    return replace(finding, evidence=(*story(history, finding), *finding.evidence))


def _recurrence(player: Player, history: list[Record], finding: Finding) -> tuple[list[Record], Finding] | None:
    """The same steps on a database that is as good as new, which is what a replay will have."""
    for _ in range(CONFIRMATIONS):
        try:
            again = play(player, [record.step for record in history], thorough=True)
        except Unrunnable:
            continue
        for other in again[-1].findings:
            if other.cause == finding.cause:
                return again, other
    return None
