"""What a run does when a store fails. A spec cannot say it, because no argument of an event makes a store fail."""

from hypothesis import settings
from hypothesis.stateful import rule
from hypothesis.strategies import lists, sampled_from
from psycopg.errors import InsufficientPrivilege, LockNotAvailable

from models import account, comment, erasure, person_data_request
from models.lifecycle import Conn
from statefence import Walk

TEMPORARY, PERMANENT = LockNotAvailable, InsufficientPrivilege


@settings(max_examples=16, stateful_step_count=6)
class FailingStore(Walk):
    lifecycles = ("person_data_request",)

    @rule(failures=lists(sampled_from([TEMPORARY, PERMANENT]), min_size=1, max_size=2))
    def erase_one_comment(self, failures: list[type[Exception]]) -> None:
        """The comments are erased at once; the search index fails in one or two runs, and then recovers."""
        person = account.create(self.conn, claimed=True)
        comment.post(self.conn, person.id)
        id = person_data_request.preview(self.conn, person.id, ["comments", "search"])
        person_data_request.start_erasure(self.conn, id)
        assert not account.save(self.conn, person.id, person.version, "a"), "The erasure raises the version."

        for failure in failures:
            erasure.run(self.conn, {**erasure.STORES, "search": failing_with(failure)})
        if failures == [TEMPORARY]:
            assert self.read(id) == ("ERASING", "STORE_ERASURE_RETRY_PENDING", {"comments": 1}), "One retry is due."
        else:
            assert self.read(id) == ("FAILED", "STORE_ERASURE_FAILED", {"comments": 1}), "No retry is due."
            person_data_request.resume(self.conn, id)

        erasure.run(self.conn)
        assert self.read(id) == ("COMPLETE", None, {"comments": 1, "search": 2}), "The next run erases the rest."

    def read(self, id: int) -> object:
        select = "select state, failure_code, receipts from person_data_request where id = %s"
        return self.conn.execute(select, [id]).fetchone()


def failing_with(failure: type[Exception]) -> erasure.Store:
    def erase(conn: Conn, account_id: int) -> int:
        raise failure

    return erase
