"""An invariant is left unasked only after changes that cannot alter its answer."""

from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.postgres import changelog
from statefence.postgres.catalog import Catalog
from statefence.postgres.channel import Channel
from statefence.steps.reads import reads_of

SCHEMA = """
create type crate as (inside jsonb);
create table a (id int, x int, y int, doc jsonb, docs json[], box crate, twice int generated always as (2 * x) stored);
create table b (id int, x int, a int);
create table heir () inherits (b);
create table c (x int);
create table other (x int);
create view seen as select y from a;
create function big(a) returns int language sql as 'select $1.y';
insert into a values (1, 1, 1), (2, 2, 2);
insert into c values (1), (2);
insert into b values (1, 1, 1);
insert into heir values (2, 1, 1);
"""
QUERIES = [
    "select x from a",
    "select * from a",
    "select a from a",
    "select t from a t",
    "select to_json(t.*) from a t",
    "select count(*) from a",
    "select x from a order by y limit 1",
    "select id from a natural join c",
    "select a.id from a join c using (x)",
    "select x from a t (id, y, x)",
    "select (select to_json(a) from a limit 1) from b",
    "select t.big from a t",
    "select big(t) from a t",
    "select y from seen",
    "select doc is null from a",
    "select docs[1] is null from a",
    "select (box).inside is null from a",
    "select twice from a",
    "select ctid from a",
    "select x from b",
    "with t as (select id, y as x from a) select x from t",
    "with t (x) as (table other) select x from t",
    "select query_to_xml('select y from a', true, true, '')",
    "select x from a where exists (select from b where b.a = a.y)",
]
VALUES = {"doc": ("null", "'null'"), "docs": ("'{null}'", "array['null'::json]"), "box": ("row(null)", "row('null')")}
WRITES = [
    *(f"update a set {name} = {value} where id = 1" for name in ("x", "y", "id") for value in (1, 2, "null")),
    *(f"update a set {name} = {value}" for name, values in VALUES.items() for value in values),
    *(f"update {table} set {name} = {name} + 1" for table in ("only b", "heir") for name in ("x", "a")),
    "insert into a values (1, 1, 1)",
    "insert into other values (1)",
    "delete from a where id = 2",
]


@pytest.fixture
def logged(database):
    """The catalog, a connection, and what runs a write and returns its changes."""
    with database.connect() as conn, closing(database.connect()) as other:
        conn.execute(SCHEMA)
        changelog.install(conn, catalog := Catalog.read(conn), {})
        channel = Channel(other)

        def write(text):
            conn.execute(text)
            return changelog.changes(channel.run(changelog.DRAIN)[0])

        yield catalog, conn, write


def test_whatever_alters_an_answer_is_noticed(logged):
    catalog, conn, write = logged
    reads = {query: reads_of(conn, catalog, query) for query in QUERIES}

    def answers():
        return {query: sorted(map(repr, conn.execute(query))) for query in QUERIES}

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.permutations(WRITES))
    def holds(writes):
        write("truncate a, other; insert into a values (1, 1, 1), (2, 2, 2)")
        before = answers()
        for text in writes[:10]:
            changes, after = write(text), answers()
            assert [q for q in QUERIES if before[q] != after[q] and not reads[q].altered_by(changes)] == [], text
            before = after

    holds()


@pytest.mark.parametrize("text", ["update a set y = 5", "update a set x = x", "insert into other values (1)"])
def test_a_change_to_something_else_is_not(logged, text):
    catalog, conn, write = logged
    assert not reads_of(conn, catalog, "select a.id from a join c using (x)").altered_by(write(text))
