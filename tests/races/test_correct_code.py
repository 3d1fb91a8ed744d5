import pytest

from tests.races.correct_suites import WAYS, correct_suite


@pytest.mark.parametrize("way", WAYS)
def test_gives_no_finding(bench, way):
    assert bench(correct_suite(way)).explore() == []
