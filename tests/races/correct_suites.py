"""Suites of correct code, which must give no finding."""

from tests.races.clients.correct import TRIGGER
from tests.races.tickets import CLIENTS, suite_files

WAYS = [
    "compare_and_set",
    "for_update",
    "for_share",
    "for_share_in_trigger",
    "skip_locked",
    "claim",
    "transaction_lock",
    "session_lock",
    "lock_until_closed",
    "try_lock",
    "try_lock_once",
    "serializable",
]


def correct_suite(way):
    code = (CLIENTS / "correct.py").read_text()
    if way == "claim":
        return suite_files(code, take='picks = true, call = "desk:claim"')
    take, void = (f'call = "desk:{way}", args.to = ["{to}"]' for to in ("taken", "void"))
    return suite_files(code, take=take, void=void, schema=TRIGGER if "trigger" in way else "")
