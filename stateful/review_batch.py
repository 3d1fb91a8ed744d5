"""Which of its legal states a batch is given: a spec can list them, but not say which one the data calls for."""

from collections.abc import Mapping
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from statefence import StepResult, Walk


class BatchDecisions(Walk):
    lifecycles = ("review_batch",)

    @rule(cost_usd=st.sampled_from([None, 1, 5]))
    def finish_scans(self, cost_usd: int | None) -> None:
        for review in self.rows("review", "QUEUED", "RUNNING"):
            self.send("review.end", review, reason=None)
            if cost_usd:
                self.send("review.record_cost", review, cost_usd=cost_usd)

    def after_step(self, step: StepResult) -> None:
        if step.event == "review_batch.tick" and step.applied:
            self.check_tick(step)
        if step.event == "review_batch.create":
            self.check_creation(step)

    def check_tick(self, step: StepResult) -> None:
        before = step.row.values
        [after] = self.conn.execute("select status, pause_reason from review_batch where id = %s", [before["id"]])
        expected = self.decision(before)
        assert after == expected, f"The tick chose {after}, not {expected}."

    def decision(self, batch: Mapping[str, Any]) -> tuple[str, str | None]:
        [(available, model_bound, funded, costs)] = self.conn.execute(
            """select status = 'ACTIVE', coalesce(model_bound, true), coalesce(funded, true),
                      array(select cost_usd from review where batch_id = %s and completed_at is not null)
               from workspace left join review_settings on workspace_id = id where id = %s""",
            [batch["id"], batch["workspace_id"]],
        )
        capped, verified = batch["scheduled"], None not in costs
        order = [
            (batch["targets_left"] == 0, "COMPLETED", None),
            (capped and verified and sum(costs) >= batch["budget_usd"], "BUDGET_EXHAUSTED", None),
            (not available, "PAUSED", "WORKSPACE_UNAVAILABLE"),
            (not model_bound, "PAUSED", "REVIEW_MODEL_UNBOUND"),
            (not funded or (capped and not verified), "PAUSED", "BUDGET_EXHAUSTED"),
            (True, "RUNNING", None),
        ]
        return next((status, reason) for matches, status, reason in order if matches)

    def check_creation(self, step: StepResult) -> None:
        """Only a cap on the wrong kind of batch, a purge or an open scheduled batch stands in the way."""
        scheduled, capped = step.args["scheduled"], step.args["budget_usd"] is not None
        if step.applied:
            assert scheduled == capped, "A cap was accepted on a manual batch, or missing on a scheduled one."
            [status] = [change.new["status"] for change in step.changes if change.table == "review_batch"]
            assert status == ("RUNNING" if scheduled else "AWAITING_CONFIRMATION"), f"The batch starts as {status}."
        elif scheduled == capped:
            [(blocked,)] = self.conn.execute(
                """select status = 'PURGED' or %(scheduled)s and exists (
                       select from review_batch where workspace_id = workspace.id and scheduled and finished_at is null)
                   from workspace where id = %(workspace_id)s""",
                step.args,
            )
            assert blocked, "A batch was refused, though nothing stands in its way."
