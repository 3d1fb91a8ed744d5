import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.mutation.conditions import cuts, event_mutants
from statefence.suite import sql
from statefence.suite.load import load_suite


def cut(text):
    return {each.text: each.rest for each in cuts(sql.statements(text)[0])}


def test_each_conjunct_goes_in_turn_and_parameters_keep_their_names():
    assert cut("update t set a = :a where id = :id and (b or c) and n between :low and 2 -- :no") == {
        "id = :id": "UPDATE t SET a = :a WHERE (b OR c) AND n BETWEEN :low AND 2",
        "b OR c": "UPDATE t SET a = :a WHERE id = :id AND n BETWEEN :low AND 2",
        "n BETWEEN :low AND 2": "UPDATE t SET a = :a WHERE id = :id AND (b OR c)",
    }


@pytest.mark.parametrize(
    ("text", "removed"),
    [
        ("with c as (delete from t where a returning 1) select from c where b", {"a", "b"}),
        ("select from t where a union select from u where b and (c and d)", {"a", "b", "c", "d"}),
        ("select from t where not exists (select where é)", {'NOT EXISTS (SELECT WHERE "é")', '"é"'}),
        ("insert into t values (1) on conflict (k) where open do update set k = 2 where a", {"a"}),
        ("select count(*) filter (where a) from t join u on b", {"a"}),
        (
            "select from t, u for update of t nowait for key share of u",
            {"FOR UPDATE OF t NOWAIT", "FOR KEY SHARE OF u"},
        ),
        ("select from t where a[:low: :high] = '$1 :x'", {"a[:low: :high] = '$1 :x'"}),
        ("insert into t values (' where a and b for update')", set()),
    ],
)
def test_what_is_cut(text, removed):
    assert cut(text).keys() == removed


ATOMS = st.sampled_from(["a = :x", "b::text = 'é and :y'", "c between :y and :x", "(d or e and f)", "not g"])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(ATOMS, min_size=1, max_size=5))
def test_a_cut_is_the_statement_written_without_that_conjunct(atoms):
    def meaning(text):
        [statement] = sql.statements(text)
        return cut(f"select where exists ({statement.written})").keys(), statement.parameters

    def written(kept):
        return f"select :z from t {'where ' * bool(kept)}{' and '.join(kept)} limit :n"

    found = [meaning(each.rest) for each in cuts(sql.statements(written(atoms))[0])]
    assert found == [meaning(written(atoms[:at] + atoms[at + 1 :])) for at in range(len(atoms))]


def test_a_mutant_changes_one_statement_and_has_a_name_of_its_own(jobs):
    root = jobs({"specs/job.toml": [("job_id = :id and state = 'open'", "id = :id; select 1")]})
    spec = load_suite(root).specs["job"]
    mutants = {mutant.name: mutant.spec for mutant in event_mutants(spec)}
    first, second, third = mutants["where:job.finish:id = :id #2"].events["finish"].sql
    assert (first, third) == (spec.events["finish"].sql[0], "select 1")
    assert second == "UPDATE step SET state = 'withheld', stop_reason = 'finished'"
    assert mutants["where:job.finish:id = :id"].events["cancel"] == spec.events["cancel"]
