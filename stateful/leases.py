"""What each event does to the counters and clocks of a lease. A spec sees only the state beside them."""

from statefence import StepResult, Walk

COUNTS = {
    "agent_run.claim": {"lease_epoch": 1, "retries": 0},
    "agent_run.hold": {"lease_epoch": 0, "retries": 0},
    "agent_run.renew": {"lease_epoch": 0, "retries": 0},
    "agent_run.requeue": {"lease_epoch": 0, "retries": 1},
    "agent_run.reap": {"lease_epoch": 0, "retries": 1},
    "agent_action.claim": {"lease_epoch": 1, "attempts": 1},
    "agent_action.retry": {"lease_epoch": 0, "attempts": 0},
    "agent_action.defer": {"lease_epoch": 0, "attempts": -1},
}

POSTPONES = {
    "agent_run.hold": "available_at",
    "agent_run.renew": "leased_until",
    "agent_run.requeue": "available_at",
    "agent_run.reap": "available_at",
    "agent_action.defer": "due_at",
    "llm_call_permit.grant": "renewed_at",
    "llm_call_permit.renew": "renewed_at",
}


class LeaseBookkeeping(Walk):
    lifecycles = ("agent_run", "agent_action", "llm_call_permit")

    def after_step(self, step: StepResult) -> None:
        for change in step.changes:
            if not (change.old and change.new):
                continue
            for column, expected in COUNTS.get(step.event, {}).items():
                moved = change.new[column] - change.old[column]
                assert moved == expected, f"{step.event} changed {column} by {moved}, not by {expected}."
            if column := POSTPONES.get(step.event):
                assert change.new[column] > change.old[column], f"{step.event} did not move {column} forward."
