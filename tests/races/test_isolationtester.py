import pytest

from tests.races.isolation import PAIRS, TESTER, our_endings, run_tester, their_endings


@pytest.mark.skipif(TESTER is None, reason="needs Debian's postgresql-client")
@pytest.mark.parametrize(("name", "driver"), [*((name, "call") for name in PAIRS), ("updates of one row", "sql")])
def test_each_schedule_ends_as_it_does_under_isolationtester(bench, name, driver):
    opened = bench(PAIRS[name].files(driver))
    ours = our_endings(opened.executor)
    theirs = their_endings(run_tester(opened.database, PAIRS[name], ours))
    assert ours == dict(zip(ours, theirs, strict=True))
    assert len(set(theirs)) >= 4
