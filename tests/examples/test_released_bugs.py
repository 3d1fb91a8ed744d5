import pytest

BUGS = [
    ("procrastinate-103", "0.2.1", "0.3.0", "race/invariant", "lock_held_twice"),
    ("pgqueuer-761", "1.3.2", "1.4.0", "race/invariant", "over_concurrency_limit"),
    ("pg-boss-492", "10.1.2", "10.1.3", "walk/error", "fail failed: 23505"),
]


@pytest.mark.parametrize(("name", "buggy", "fixed", "rule", "message"), BUGS, ids=[bug[0] for bug in BUGS])
def test_a_released_bug_is_found_and_its_fix_passes(check_example, name, buggy, fixed, rule, message):
    [finding] = check_example(name, buggy, "--fail-fast")["findings"]
    assert finding["rule"] == rule
    assert message in finding["message"]
    assert not finding["flaky"]

    assert check_example(name, fixed)["verdict"] == "pass"
