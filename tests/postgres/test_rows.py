import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.postgres.catalog import Catalog, literal
from statefence.postgres.definitions import literals
from statefence.postgres.patterns import regex_sample
from statefence.postgres.probe.parts import read_parts
from statefence.postgres.probe.rows import RowBuilder, Unbuilt, Want, Workshop
from statefence.postgres.probe.sandbox import open_sandbox

TYPES = (
    "smallint, numeric(3, 2), real, money, char(2), bytea, bool, date, time, timetz, timestamp, interval, uuid, json, "
    "jsonb, inet, cidr, macaddr, bit(4), varbit, point, box, circle, tsvector, int[], text[], int4range, tstzrange, "
    "datemultirange, pg_lsn, oid"
)
EVERY_TYPE = ", ".join(f"c{n} {kind} not null" for n, kind in enumerate(re.split(r", (?!2)", TYPES)))
CHECKS = [
    "text check (x in ('it''s', 'b'))",
    "text check (x ~ '^[A-Z]{3}-\\d{4,}$')",
    "text check (x ~* '^[[:alnum:]._]+@[a-z]+\\.(com|org)$')",
    "text check (x ~ '^[a-z]+$' and length(x) between 12 and 20)",
    "text check (x like 'acct\\_%' and length(x) > 9)",
    "text check (x similar to '(ab|cd)[0-9]%')",
    "text check (position('@' in x) > 1)",
    "varchar(64) check (length(x) = 64)",
    "char(3) check (x = upper(x) and length(x) = 3)",
    "bytea check (octet_length(x) = 32)",
    "int check (x between 1900 and 2100)",
    "int check (x < -5)",
    "numeric check (x > 0 and x < 1)",
    "numeric check (x > 2.5 and x < 2.75)",
    "date check (x < '1990-01-01')",
    "interval check (x > '2 days')",
    "text[] check (cardinality(x) >= 2)",
    "text[] check (x <@ array['r', 'w'] and x <> '{}')",
    "jsonb check (jsonb_typeof(x) = 'array' and jsonb_array_length(x) > 0)",
    "jsonb check (x ? 'kind' and x ? 'to')",
    "jsonb check (x ->> 'kind' is not distinct from 'mail')",
    "tstzrange check (not isempty(x) and not upper_inf(x))",
]
SCHEMAS = {
    "every type": f"create table t ({EVERY_TYPE})",
    **{check: f"create table t (x {check} not null)" for check in CHECKS},
    "own types": """
        create type e as enum ('a'); create type pair as (a int, b text); create domain d text check (value ~ '^x\\d$');
        create domain dd d not null; create table t (a e not null, b pair not null, c dd,
            d e[] not null check (d <> '{}'))""",
    "identity and generated": """
        create table t (id int generated always as identity, a int not null, b int,
                        c int not null generated always as (a * b) stored check (c > 50))""",
    "comparisons": """
        create table t (a timestamptz not null, b timestamptz not null, c timestamptz not null,
                        check (a < b), check (b < c),
                        net int not null check (net > 0), tax int not null check (tax > 0), gross int not null,
                        check (gross = net + tax), check (net / (tax - 1) >= 0))""",
    "exactly one": "create table t (a int, b text, c uuid, check (num_nonnulls(a, b, c) = 1))",
    "failing default": "create table t (tenant int not null default current_setting('app.tenant')::int)",
    "chain with composite keys": """
        create table a (code text primary key check (code ~ '^[A-Z]{2}$'));
        create table b (a text references a, n int, primary key (a, n));
        create table t (a text not null references a, n int not null, m int not null, check (n <> m),
                        foreign key (a, n) references b, foreign key (a, m) references b)""",
    "two parents with a unique column": """
        create table u (id uuid primary key, email text not null unique check (email like '%@%'));
        create table t (a uuid not null references u, b uuid not null references u, check (a <> b))""",
    "self": "create table t (id int primary key, name text not null unique, parent int not null references t)",
    "cycle": """
        create table a (id int primary key, t int not null);
        create table t (id int primary key, a int not null references a);
        alter table a add foreign key (t) references t""",
    "seeds": "create table t (id serial primary key, n text not null unique); insert into t values (1, 'a'), (2, 'b')",
    "one row only": "create table t (one bool primary key check (one)); insert into t values (true)",
    "partitioned parent": """
        create table p (id int, at date, primary key (id, at)) partition by range (at);
        create table p1 partition of p for values from ('2001-01-01') to ('2002-01-01');
        create table t (p int not null, at date not null, foreign key (p, at) references p)""",
    "partitioned": """
        create table t (at timestamptz not null default now(), n int) partition by range (at);
        create table t1 partition of t for values from ('2001-01-01') to ('2001-02-01')""",
}  # fmt: skip


@pytest.fixture(scope="module")
def conn(server):
    database = server.create_database()
    with database.connect() as conn:
        yield conn
    server.drop(database)


@pytest.mark.parametrize("case", SCHEMAS)
def test_builds_a_row_unaided(conn, case):
    conn.execute(f"drop schema public cascade; create schema public; {SCHEMAS[case]}")
    catalog = Catalog.read(conn)
    with open_sandbox(conn, catalog) as sandbox:
        (part,) = read_parts(conn, catalog, catalog.find("t"))
        builder = RowBuilder(Workshop(sandbox), part)
        row = builder.build(Want())
        assert not isinstance(row, Unbuilt), row.message
        assert conn.execute(builder.insert(row)).rowcount == 1


ATOMS = st.sampled_from(["a", r"\d", r"\w", "[A-F]", "[^a-z]", ".", r"\.", "(x|yz)", r"[\s_]"])
REPEATS = st.sampled_from(["", "?", "*", "+", "{3}", "{2,5}"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(ATOMS, REPEATS), max_size=4), st.integers(0, 7), st.integers(0, 4))
def test_a_sample_matches_its_pattern(pieces, choice, stretch):
    pattern = "".join(atom + repeat for atom, repeat in pieces)
    assert re.fullmatch(pattern, regex_sample(pattern, choice, stretch))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("a'\"-/* \n1é", min_size=1))
def test_a_literal_is_read_back_and_a_comment_is_not(text):
    assert literals(f"-- don't\nx1 = {literal(text)} /* 'no' */") == [text]
