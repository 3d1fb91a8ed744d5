"""The oracle against a plain model: for any transition table and any behaviour, it objects exactly when they differ."""

from contextlib import ExitStack

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from statefence.steps.executor import Executor
from statefence.steps.play import run_step
from statefence.steps.step import Ref, Send
from statefence.suite.load import load_suite

STATES = ["a", "b", "c", "d"]
EVENTS = {"ab": ("a", "b"), "fork": ("b", "ac"), "stay": ("bc", "c"), "end": ("ac", "d"), "note": ("abd", "")}
EDGES = {(old, new) for sources, targets in EVENTS.values() for old in sources for new in targets}
SCHEMA = """
create table t (id serial primary key, state text not null default 'a');
create function act(row_id int, path text[], rewrite bool, succeed bool) returns setof int language plpgsql as $$
declare next text;
begin
    foreach next in array path loop
        if rewrite then
            delete from t where id = row_id;
            insert into t values (row_id, next);
        else
            update t set state = next where id = row_id;
        end if;
    end loop;
    if succeed then return next 1; end if;
end $$;
"""
SPEC = f"""table = "t"\ncolumn = "state"\nstates = {STATES}\ninitial = "a"\nterminal = "d"
[events.make]\ncreates = "a"\nsql = "insert into t default values"\n""" + "".join(
    f"""[events.{name}]\nfrom = {list(sources)}\nto = {list(targets)}
args = {{ path = ["{{}}"], rewrite = [true], succeed = [true] }}
sql = "select * from act(:id, :path, :rewrite, :succeed)"\n"""
    for name, (sources, targets) in EVENTS.items()
)
BEHAVIOURS = st.tuples(
    st.sampled_from(list(EVENTS)), st.lists(st.sampled_from(STATES), max_size=3), st.booleans(), st.booleans()
)


def is_right(event, state, path, succeed):
    sources, targets = EVENTS[event]
    if not succeed or state not in sources:
        return not succeed and state not in sources
    visited = [state, *path]
    legal = all(old == new or (old, new) in EDGES for old, new in zip(visited, path, strict=False))
    return legal and visited[-1] in (targets or state)


def test_the_oracle_agrees_with_the_model(write_suite, database):
    suite = load_suite(write_suite({"statefence.toml": "", "specs/t.toml": SPEC}))
    with database.connect() as conn:
        conn.execute(SCHEMA)
    verdicts = set()
    with ExitStack() as stack:
        executor = Executor(suite, database, stack)

        @settings(
            derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
        )
        @given(st.lists(BEHAVIOURS, min_size=4, max_size=8))
        def agree(behaviours):
            executor.reset()
            run_step(executor, Send("t.make"))
            state = "a"
            for event, path, rewrite, succeed in behaviours:
                args = (("path", f"{{{','.join(path)}}}"), ("rewrite", rewrite), ("succeed", succeed))
                record = run_step(executor, Send(f"t.{event}", Ref("t", 1), None, args))
                assert (not record.findings) == is_right(event, state, path, succeed)
                verdicts.add((not record.findings, succeed))
                state = path[-1] if path and succeed else state
                assert executor.world.row(Ref("t", 1)).state == state

        agree()
    assert len(verdicts) == 4
