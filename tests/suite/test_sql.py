import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.suite.sql import BadSql, expression, one_select, statements

NAMES = st.sampled_from(["id", "end", "user", "née", "_a1"])
TEXT = st.text(":a1 é;$-/", max_size=8)
TERMS = st.one_of(
    NAMES.map(lambda name: (f":{name}", [name])),
    NAMES.map(lambda name: (f":{name}::text", [name])),
    NAMES.map(lambda name: (f"array[:{name}, 1]", [name])),
    NAMES.map(lambda name: (f"f(a => :{name})", [name])),
    TEXT.map(lambda text: (f"'{text}'", [])),
    TEXT.map(lambda text: (f"$q${text}$q$", [])),
    TEXT.map(lambda text: (f'"x{text}"', [])),
    TEXT.map(lambda text: (f"1 /* {text} */ + 1", [])),
    TEXT.map(lambda text: (f"1 -- {text}\n + 1", [])),
    st.sampled_from([("a::text", []), ("a[1:b]", []), ("a[b:c]", []), ("f(a := 1)", [])]),
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(TERMS, min_size=1, max_size=5), min_size=1, max_size=3))
def test_only_real_parameters_are_numbered_and_the_rest_stays_as_it_is(script):
    texts = [f"select {', '.join(text for text, _ in terms)}" for terms in script]
    found = statements(";\n".join(texts))
    assert [list(each.parameters) for each in found] == [[n for _, names in terms for n in names] for terms in script]
    for statement, text in zip(found, texts, strict=True):
        numbered = enumerate(statement.parameters, 1)
        assert len(statement.text) == len(text) + sum(len(f" ${n}") - len(f":{name}") for n, name in numbered)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("select 1(),;':a$\"-\0é[]", max_size=20), st.sampled_from([statements, expression, one_select]))
def test_any_text_is_read_or_refused_with_a_line(text, reader):
    try:
        assert reader(text)
    except BadSql as error:
        assert error.line >= 1


@pytest.mark.parametrize(
    "text",
    ["commit; delete from job", "select 1 into t", "select * from job for update", "delete from job", "select $1", ""],
)
def test_an_invariant_is_one_select_that_only_reads(text):
    with pytest.raises(BadSql):
        one_select(text)
