"""What callers are told. A spec lets a refused event write to the journal and a repeat succeed; here both must."""

from statefence import StepResult, Walk

TARGETS = {"workspace.suspend": "SUSPENDED", "workspace.resume": "ACTIVE", "account.purge": "DELETED"}


class Refusals(Walk):
    lifecycles = ("workspace", "account")

    def after_step(self, step: StepResult) -> None:
        if step.row is None:
            return
        refused = step.returned is False
        if refused:
            assert any(change.table == "refusal" for change in step.changes), "A refusal records its reason."
        if step.event in TARGETS and not step.applied:
            is_repeat = step.row.state == TARGETS[step.event]
            assert refused != is_repeat, "A repeat succeeds, and any other move that is not allowed is refused."
