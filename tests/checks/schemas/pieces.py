"""The SQL and TOML that the cases are put together from."""

STATES = "('new', 'run', 'done', 'dead')"
STATE = f"state text not null default 'new' check (state in {STATES})"
ENDED = "old.state in ('done', 'dead') and new.state <> old.state"
UNLISTED = "new.state <> old.state and old.state || new.state not in ('newrun', 'rundone', 'rundead')"
UNKNOWN = f"new.state not in {STATES}"
REASON = "reason text, check ((state = 'dead') = (reason is not null))"
IMPLIES = 'implies = { dead = { set = "reason" }, new = { null = "reason" } }'
TERMINAL, EDGES = 'guard = "terminal"', 'guard = "edges"'
METADATA = f"{TERMINAL}\nmetadata = true"
PARTS = """
create table job (id int, lane int, state text not null, reason text, primary key (id, lane)) partition by {};
create table a partition of job for values {}; create table b partition of job for values {};
"""
BY_LIST = PARTS.format("list (lane)", "in (1)", "in (77)")
BY_HASH = PARTS.format("hash (id)", "with (modulus 2, remainder 0)", "with (modulus 2, remainder 1)")
BY_STATE = """
create table job (id int, state text not null) partition by list (state);
create table a partition of job for values in ('new', 'run');
create table b partition of job for values in ('done', 'dead');
"""


def job(*columns, state=STATE):
    return f"create table job (id serial primary key, {', '.join([state, *columns])}, note text);"


def trigger(*tests, on="after update", name="guard", table="job", then="raise exception 'no'", deferred=False):
    body = "\n".join(f"if {test} then {then}; end if;" for test in tests)
    kind, late = ("constraint", "initially deferred") if deferred else ("", "")
    return f"""
    create function {name}() returns trigger language plpgsql as $$ begin\n{body}\nreturn new; end $$;
    create {kind} trigger {name} {on} on {table} {late} for each row execute function {name}();"""


def shape(state):
    columns = (f"c{n} is {'not' if (n + len(state)) % 2 else ''} null" for n in range(18))
    return " and ".join([f"state = {state}", *columns])


def closed(table, tail=""):
    return f"alter table {table} add check (state in {STATES}) {tail};"


OPEN = job(state="state text not null")
NOISE = trigger("current_setting('app.actor', true) is null", on="before insert or update", name="actor")
EPOCH = "new.state = 'run' and new.epoch <> old.epoch + 1"
KIND = "kind text not null default 'a' check (kind in ('a', 'b', 'c'))"
CODES = "states = { new = 0, run = 1, done = 2, dead = 9 }"
LOOKUP = "create table s (name text primary key); insert into s values ('new'), ('run'), ('done'), ('dead'){};"
TIMES = """expression = "case when ended is not null then 'done' when began is not null then 'run' else 'new' end"
states = ["new", "run", "done"]\nterminal = ["done"]\nevents.end = { from = "run", to = "done" }"""
