"""Takes a model's transitions on the real code, and compares the database with the model after each."""

from dataclasses import dataclass, replace
from typing import Any

import psycopg

from statefence.steps.attempt import Attempt, Record
from statefence.steps.executor import Executor
from statefence.steps.oracle import claims_success
from statefence.steps.play import run_step
from statefence.steps.step import Send, Step, Unrunnable
from statefence.steps.story import story
from statefence.steps.trace import Trace
from statefence.suite.findings import Finding, Table
from statefence.tla.behaviour import changes
from statefence.tla.columns import value_of
from statefence.tla.graph import Call, Graph, Transition
from statefence.tla.mapping import Mapping
from statefence.tla.models import Model
from statefence.tla.sends import step_for

Rows = dict[str, list[tuple[Any, ...]]]
Move = Transition | Call
"""A transition to take, or a disabled call to try."""


@dataclass(eq=False)
class Broken(Exception):
    finding: Finding


class Drive:
    """Its methods raise `Broken` where the code breaks a rule of its spec, or leaves the model."""

    def __init__(self, executor: Executor, model: Model, mapping: Mapping, graph: Graph) -> None:
        self.executor, self.model, self.mapping, self.graph = executor, model, mapping, graph
        self.history: list[Record] = []
        self.moves: list[Move] = []
        self.waived: list[Finding] = []
        """Those of the oracle, past which a path goes on."""

    def begin(self, *, thorough: bool = False) -> list[int]:
        """Starts a path, and gives the initial states that the database is in."""
        self.executor.reset(thorough=thorough)
        self.history, self.moves = [], []
        for index, trigger in enumerate(self.mapping.setup):
            try:
                attempt = self._run(step_for(trigger, {}, self.executor))
            except Unrunnable as error:
                raise self.mapping.file.error(f"This step cannot be run: {error}.", "setup", index) from None
            if attempt and attempt.outcome.status != "ok":
                raise self.mapping.file.error(f"{trigger.event} was refused. Mend the set-up.", "setup", index)
        rows = self._observe()
        if not (states := [state for state in self.graph.initial if not self._differences(state, rows)]):
            message = "After the set-up, the database is in no initial state of the model."
            raise self._broken("state-differs", None, message, self._differences(self.graph.initial[0], rows))
        return states

    def take(self, transition: Transition) -> Transition | None:
        """The transition that the code took, or None beyond the model's bound.

        It need not be the one asked for: where one event stands for several transitions, the code chooses.
        """
        calls = self.graph.states[transition.source].calls
        call = calls[transition.label]
        try:
            step = self._step(call)
        except Unrunnable as error:
            problem = f"The model takes {call.label}, but {error}. Mend 'row', 'handle' or 'args'."
            raise self.mapping.file.error(problem, "actions", call.action) from None
        alike = self._enabled_as(step, transition.source) if step else [call]
        self.moves.append(transition)
        attempt = self._run(step)
        if attempt and attempt.outcome.status != "ok":
            alike = [other for other in alike if self.mapping.actions[other.action].may_refuse]
            if not alike:
                message = f"The model allows {call.label}, but the code refused {attempt.action.short}."
                raise self._broken("not-applied", call, message)
        rows, labels = self._observe(), {other.label for other in alike}
        for each in (transition, *self.graph.leaving(transition.source)):
            if each.label in labels and not self._differences(each.target, rows):
                self.moves[-1] = each
                return each
        if any(other.leaves_bound for other in alike):
            return None
        message = f"After {call.label}, the database differs from the model."
        raise self._broken("state-differs", call, message, self._differences(transition.target, rows))

    def try_disabled(self, call: Call, state: int) -> bool:
        """Says whether it could be tried: its row and handle exist, and no enabled call is the same event."""
        try:
            step = self._step(call)
        except Unrunnable:
            return False
        if not isinstance(step, Send) or self._enabled_as(step, state):
            return False
        self.moves.append(call)
        if (attempt := self._run(step)) and not turned_away(attempt):
            message = f"The model disables {call.label} here, but the code did not refuse {attempt.action.short}."
            raise self._broken("not-refused", call, message)
        return True

    def force(self, transition: Transition) -> None:
        """Sends a transition's event, if it can be sent, wherever the code is."""
        self._run(self._step(self.graph.states[transition.source].calls[transition.label]))

    def trace(self, rule: str, lifecycle: str, message: str) -> str:
        return Trace(rule, lifecycle, message, tuple(record.step for record in self.history)).dumps()

    def told(self, finding: Finding) -> Finding:
        actions = ", ".join(move.label for move in self.moves)
        path = [Table(((actions,),), title=f"In the model {self.model.name}")] if actions else []
        return replace(finding, evidence=(*story(self.history, finding), *path, *finding.evidence))

    def _step(self, call: Call) -> Step | None:
        return step_for(self.mapping.actions[call.action], call.values, self.executor)

    def _enabled_as(self, step: Step, state: int) -> list[Call]:
        found = []
        for call in self.graph.states[state].calls.values():
            try:
                found += [call] * (call.enabled and self._step(call) == step)
            except Unrunnable:
                continue
        return found

    def _run(self, step: Step | None) -> Attempt | None:
        if step is None:
            return None
        self.history.append(record := run_step(self.executor, step))
        self.waived += record.waived
        for finding in record.findings:
            trace = self.trace(finding.rule, finding.lifecycle, finding.message)
            raise Broken(replace(self.told(finding), trace_text=trace))
        return record.attempts[0] if isinstance(step, Send) else None

    def _observe(self) -> Rows:
        rows = {}
        for name, query in self.mapping.variables.items():
            try:
                rows[name] = self.executor.conn.execute(query.encode(), prepare=True).fetchall()
            except psycopg.Error as error:
                problem = f"This query failed: {error.diag.message_primary or error}. Make it hold for any data."
                raise self.mapping.file.error(problem, "variables", name) from None
        return rows

    def _differences(self, state: int, rows: Rows) -> list[tuple[str, str, str]]:
        values = (
            (name, value, value_of(rows[name], value)) for name, value in self.graph.states[state].variables.items()
        )
        return [change for name, value, found in values if found != value for change in changes(name, value, found)]

    def _broken(self, what: str, call: Call | None, message: str, table: list[Any] | None = None) -> Broken:
        """It has no trace, since `replay` judges by the specs alone and would pass it."""
        event = call and self.mapping.actions[call.action].event
        finding = Finding(
            rule=f"tla/{what}",
            lifecycle=self.model.name,
            event=event.partition(".")[2] if event else None,
            place=self.mapping.file.place(*(("actions", call.action) if call else ("setup",))),
            message=message,
            mend=f"Mend the code; or, if it is right, the model or its mapping.\nstatefence tla {self.model.name}",
            evidence=(Table(tuple(table), ("variable", "model", "database")),) if table else (),
        )
        return Broken(self.told(finding))


def turned_away(attempt: Attempt) -> bool:
    """An event that is idempotent or silent, or names no row, may also say no by succeeding without a change."""
    return not (attempt.changed or claims_success(attempt))
