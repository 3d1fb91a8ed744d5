"""Rules of a review that compare a row with its own past."""

from statefence import StepResult, Walk


class ReviewHistory(Walk):
    lifecycles = ("review",)

    def after_step(self, step: StepResult) -> None:
        for change in step.changes:
            if change.table == "review" and change.old and change.old["started_at"]:
                assert change.new["started_at"] == change.old["started_at"], "A review lost its first start time."
