"""Schemas that keep their spec: the SQL, and the lines that the spec adds."""

from tests.checks.schemas.pieces import (
    BY_LIST,
    BY_STATE,
    CODES,
    EDGES,
    ENDED,
    EPOCH,
    IMPLIES,
    LOOKUP,
    METADATA,
    NOISE,
    OPEN,
    REASON,
    STATE,
    STATES,
    TERMINAL,
    UNKNOWN,
    UNLISTED,
    closed,
    job,
    shape,
    trigger,
)

SOUND = {
    "check": (job(), ""),
    "enum": (f"create type s as enum {STATES};" + job(state="state s not null"), ""),
    "domain over enum": (f"create type e as enum {STATES}; create domain s e not null;" + job(state="state s"), ""),
    "domain": (f"create domain s text not null check (value in {STATES});" + job(state="state s"), ""),
    "lookup": (LOOKUP.format("") + job(state="state text not null references s initially deferred"), ""),
    "char": (job(state=f"state char(6) not null check (state in {STATES})"), ""),
    "citext": ("create extension citext;" + job(state=f"state citext not null check (state in {STATES})"), ""),
    "regex": (job(state="state text not null check (state ~ '^(new|run|done|dead)$')"), ""),
    "codes": (job(state="state smallint not null check (state in (0, 1, 2, 9))"), CODES),
    "null refused by a check": (job(state=f"state text check (state is not null and state in {STATES})"), ""),
    "closed by shapes": (
        job(
            "reason text",
            "check (state in ('new', 'run', 'done') and reason is null or state = 'dead' and reason is not null)",
            state="state text not null",
        ),
        IMPLIES,
    ),
    "closed by trigger": (OPEN + trigger(UNKNOWN, on="before insert or update"), ""),
    "closed at commit": (OPEN + trigger(UNKNOWN, on="after insert or update", deferred=True), ""),
    "rewritten": (OPEN + trigger(UNKNOWN, on="before insert or update", then="new.state := 'new'"), ""),
    "skipped": (OPEN + trigger(UNKNOWN, on="before insert or update", then="return null"), ""),
    "gone": (job(), 'states = ["new", "run", "done", "dead", "deleted"]\ngone = "deleted"'),
    "implied": (job(REASON), IMPLIES),
    "implied through a chain": (
        job(
            "at date, reason text, check ((state = 'dead') = (at is not null)), check ((at is null) = (reason is null))"
        ),
        IMPLIES,
    ),
    "implied by trigger": (
        job("reason text") + trigger("(new.state = 'dead') = (new.reason is null)", on="after insert or update"),
        IMPLIES,
    ),
    "filled by trigger": (
        job("reason text") + trigger("new.state = 'dead'", on="before insert or update", then="new.reason := 'x'"),
        'implies.dead.set = "reason"',
    ),
    "terminal guard": (job(REASON) + trigger(ENDED), METADATA),
    "edge guard": (job(REASON) + trigger(UNLISTED), EDGES),
    "deferred guard": (job() + trigger(ENDED, deferred=True), TERMINAL),
    "guard wants an epoch": (job("epoch int not null default 0") + trigger(EPOCH, UNLISTED), EDGES),
    "guard wants an epoch, in one test": (job("epoch int not null") + trigger(f"{EPOCH} or {UNLISTED}"), EDGES),
    "guard wants an epoch and a holder": (
        job("epoch int not null, holder text")
        + trigger(f"{EPOCH} or new.state = 'run' and new.holder is null", UNLISTED),
        EDGES,
    ),
    "guard wants an approved row": (
        job("approved bool not null") + trigger(f"new.state = 'run' and not old.approved or {UNLISTED}"),
        EDGES,
    ),
    "guard refuses a listed edge": (job() + trigger(f"{UNLISTED} or old.state = 'new'"), EDGES),
    "guard freezes": (job(REASON) + trigger("old.state in ('done', 'dead')"), f"{TERMINAL}\n{IMPLIES}"),
    "guard on insert": (
        job(REASON) + trigger(UNLISTED) + trigger("new.state <> 'new'", on="before insert", name="start"),
        f"{EDGES}\n{IMPLIES}",
    ),
    "guard reads a stamp": (
        job("at timestamptz")
        + trigger("new.state <> 'new'", on="before insert", name="start")
        + trigger("new.state in ('done', 'dead')", on="before update", then="new.at := now()", name="stamp")
        + trigger("old.at is not null and new.state <> old.state"),
        TERMINAL,
    ),
    "guard reads a table": (
        job()
        + "create table edge as values ('new', 'run'), ('run', 'done'), ('run', 'dead');"
        + trigger("new.state <> old.state and (old.state, new.state) not in (table edge)"),
        EDGES,
    ),
    "guard is a rule": (job() + f"create rule guard as on update to job where {ENDED} do instead nothing", TERMINAL),
    "must agree with its parent": (
        "create table p (id int primary key, state text default 'new');"
        + job("p int not null references p", REASON)
        + trigger("new.state <> (select state from p)", on="after insert or update", name="agree", deferred=True)
        + trigger(ENDED),
        f"{METADATA}\n{IMPLIES}",
    ),
    "every update needs a version": (
        job("v int not null default 40") + trigger("new.v <> old.v + 1", on="before update", name="v") + trigger(ENDED),
        METADATA,
    ),
    "wide shapes": (
        job(*(f"c{n} text" for n in range(18)), f"check ({' or '.join(map(shape, STATES[1:-1].split(', ')))})"),
        'implies.new.set = "c0"\nimplies.done.null = "c0"',
    ),
    "not valid, and no promise": (job("n int") + "alter table job add check (state <> 'run' or n > 0) not valid", ""),
    "operator": (
        job() + trigger(f"{ENDED} and (old.state, new.state) <> ('dead', 'new')"),
        TERMINAL + '\nevents.retry = { from = "dead", to = "new", operator = true }',
    ),
    "before trigger edits": (
        job("at timestamptz")
        + trigger(ENDED)
        + trigger("new.state <> old.state", on="before update", name="touch", then="new.at := now()"),
        METADATA,
    ),
    "unrelated trigger refuses all": (job(REASON) + NOISE + trigger(ENDED), f"{METADATA}\n{IMPLIES}"),
    "unrelated not valid": (job(REASON) + "alter table job add check (length(reason) < 9) not valid", IMPLIES),
    "unrelated disabled": (job() + trigger("new.note = ''") + "alter table job disable trigger guard", ""),
    "partitions": (BY_LIST + closed("a") + closed("b") + trigger(ENDED), TERMINAL),
    "partitioned by state": (BY_STATE, ""),
    "row security": (
        job() + trigger(ENDED) + "alter table job enable row level security, force row level security",
        TERMINAL,
    ),
    "no key": (f"create table job ({STATE}); insert into job values ('run');" + trigger(ENDED), TERMINAL),
    "quoted": (
        f"""create schema "A b"; create table "A b"."J%s""x" ("Id" int primary key, {STATE}, "why's" text);"""
        + trigger(ENDED, table='"A b"."J%s""x"'),
        f"""table = '"A b"."J%s""x"'\n{METADATA}""",
    ),
    "supplied": (job("code text not null check (md5(code) like '5d41402a%')"), 'probe.job.code = "hello"'),
    "supplied for a state": (
        job("code text check (state <> 'done' or coalesce(md5(code), '') like '5d41402a%')"),
        'probe.done.code = "hello"',
    ),
}
