import postgast
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.postgres.commands import split_commands, words
from statefence.postgres.scripts import read_scripts
from statefence.suite.errors import SuiteError

URL = "postgresql:///never_opened"
NOISE = st.lists(st.sampled_from([*";'\"\\()\né$ ", "--", "$$", "begin atomic", "end", "\\."]), max_size=6).map("".join)
VALUES = st.one_of(
    NOISE.map(lambda text: "'" + text.replace("'", "''") + "'"),
    NOISE.map(lambda text: "E'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"),
    NOISE.map(lambda text: '"a' + text.replace('"', '""') + '"'),
    NOISE.map(lambda text: f"$é1${text}$é1$"),
    NOISE.map(lambda text: f"/* {text} /* ; */ ; */ a$b$"),
    NOISE.map(lambda text: "-- " + text.replace("\n", "") + "\n case when true then 1 end"),
)
FORMS = [
    "select {}",
    "create function f() returns int begin atomic select {}; select 2; end",
    "create rule r as on insert to t do also (select {}; select 2)",
    "begin",
    "end",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.builds(str.format, st.sampled_from(FORMS), VALUES), max_size=4))
def test_statements_end_where_postgres_ends_them(statements):
    text = ";\n".join(statements)
    commands = list(split_commands(text))
    assert [command.text for command in commands] == statements == [part.strip() for part in postgast.split(text)]
    assert all(text.split("\n")[command.line - 1].startswith(command.text[:3]) for command in commands)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(NOISE | st.sampled_from(["/*", "copy t from stdin;"])).map("".join))
def test_broken_text_is_split_and_read_without_error(text):
    for command in split_commands(text):
        assert command.text in text
        assert len(words(command.text)) <= len(command.text)


def test_files_run_in_natural_order_and_once(schema_suite):
    names = ["first[1].sql", "m/V1__a.sql", "m/V1_1__b.sql", "m/V2__c.sql", "m/V10__d.sql"]
    files = dict.fromkeys([*reversed(names), "m/V2__c.down.sql"], "")
    suite = schema_suite(files, 'schema = ["first[1].sql", "m/*.sql", "m"]')
    assert [script.file for script in read_scripts(suite)] == names


@pytest.mark.parametrize(("given", "meant"), [("db/shema.sql", "db/schema.sql"), ("dbs/*.sql", "db/*.sql")])
def test_a_pattern_that_matches_nothing_gets_the_nearest(schema_suite, given, meant):
    with pytest.raises(SuiteError) as raised:
        read_scripts(schema_suite({"db/schema.sql": ""}, f'schema = "{given}"'))
    assert str(raised.value) == f"statefence.toml:1 [schema]: Unknown schema file '{given}'. Did you mean '{meant}'?"


@pytest.mark.parametrize(
    "statement",
    [
        "\\connect real",
        "\\c real",
        "\\i other.sql",
        "\\echo a \\connect real",
        "DROP /* x */ DATABASE real;",
        "create database real;",
        "alter database real owner to me;",
        "comment on database real is 'x';",
        'revoke all on database "real" from public;',
        "update pg_catalog.pg_database set datallowconn = false;",
        "create tablespace t location '/x';",
        "alter system set fsync = off;",
        "create subscription s connection '' publication p;",
        "prepare transaction 'x';",
        "copy t from '/x';",
        "copy (select * from stdin) to program 'x';",
        "do $$ declare a app.kind; begin if true then alter database real set x = 1; end if; end $$;",
        "do $$ begin execute format('copy t to %L', 'x'); end $$;",
        "do $$ declare q text := 'alter database \"' || 'real'; begin execute q; end $$;",
        "create function f() returns void language sql as 'alter database real set x = 1'; select f();",
    ],
)
def test_what_reaches_beyond_the_database_is_refused(schema_suite, statement):
    with pytest.raises(SuiteError, match=r"^a\.sql:2: "):
        read_scripts(schema_suite({"a.sql": f"select 1;\n{statement}\n"}))


@pytest.mark.parametrize(
    "statement",
    [
        "create user app;",
        "alter role app set search_path = x;",
        "drop group app;",
        "grant admin to app;",
        "drop owned by app;",
        "comment on role app is 'x';",
        "do $$ begin create role app; exception when duplicate_object then null; end $$;",
        "do 'begin execute ''create role '' || ''app''; end';",
    ],
)
def test_roles_are_refused_on_a_url_only(schema_suite, statement):
    assert read_scripts(schema_suite({"a.sql": statement}))
    with pytest.raises(SuiteError, match=r"a\.sql:1: Roles belong"):
        read_scripts(schema_suite({"a.sql": statement}, postgres=URL))


@pytest.mark.parametrize(
    "statement",
    [
        "create table database (role text, tablespace text default 'drop database x');",
        "grant select on database to app;",
        "alter table t drop role;",
        "comment on table t is 'create role x';",
        "create user mapping for app server s;",
        "copy t (a) from stdin;\ndrop database x;\n\\connect x\n\\.",
        "do $$ begin raise 'create role x'; insert into t values ('drop user x'); execute 'select 1'; end $$;",
        "do $$ declare copy int; begin copy := 1; grant all on t to app; end $$;",
        "create function never_called() returns void language sql as 'create role app';",
    ],
)
def test_lookalikes_pass(schema_suite, statement):
    (script,) = read_scripts(schema_suite({"a.sql": statement}, postgres=URL))
    assert len(script.statements) == 1
