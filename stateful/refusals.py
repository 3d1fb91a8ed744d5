"""What a spec only permits, and this system promises: a refusal is reported, and its reason is recorded."""

from hypothesis import settings
from hypothesis.stateful import rule

from statefence import StepResult, Walk


@settings(max_examples=12, stateful_step_count=8)
class Refusals(Walk):
    lifecycles = ("workspace", "account", "person_data_request", "connection", "review", "review_batch", "agent_run")

    @rule()
    def change_a_purged_workspace(self) -> None:
        """Both events are idempotent, so their spec would also accept a success that changes nothing."""
        self.send("workspace.create")
        workspace = self.rows("workspace")[-1]
        self.send("workspace.purge", workspace)
        assert self.send("workspace.suspend", workspace).returned is False
        assert self.send("workspace.resume", workspace).returned is False

    def after_step(self, step: StepResult) -> None:
        if step.row is not None and step.returned is False:
            assert any(change.table == "refusal" for change in step.changes), "A refusal records its reason."
