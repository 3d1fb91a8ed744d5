"""Schemas with one fault: the SQL, the lines that the spec adds, and the rule with a pattern for its message."""

from tests.checks.schemas.pieces import (
    BY_HASH,
    BY_LIST,
    BY_STATE,
    CODES,
    EDGES,
    ENDED,
    EPOCH,
    IMPLIES,
    KIND,
    LOOKUP,
    METADATA,
    NOISE,
    OPEN,
    REASON,
    STATE,
    STATES,
    TERMINAL,
    TIMES,
    UNKNOWN,
    UNLISTED,
    closed,
    job,
    trigger,
)

BROKEN = {
    "open": (OPEN, "", "extra-state 'unlisted'"),
    "open and short": (job(state="state varchar(4) not null"), "", "extra-state 'z'"),
    "extra literal": (job(state=STATE.replace("'run'", "'run', 'it''s'")), "", "extra-state 'it''s'"),
    "extra label": (
        "create type s as enum ('new', 'run', 'done', 'dead', 'old');" + job(state="state s not null"),
        "",
        "extra-state 'old'",
    ),
    "extra lookup row": (LOOKUP.format(", ('old')") + job(state="state text not null references s"), "", "extra-state"),
    "extra in a domain": (
        f"create domain s text check (value in {STATES} or value = 'old');" + job(state="state s not null"),
        "",
        "extra-state 'old'",
    ),
    "extra in a function": (
        f"create function ok(s text) returns bool language sql as $$ select s in {STATES} or s = 'old' $$;"
        + job(state="state text not null check (ok(state))"),
        "",
        "extra-state 'old'",
    ),
    "extra in a table that a trigger reads": (
        LOOKUP.format(", ('old')")
        + OPEN
        + trigger("new.state not in (select name from s)", on="after insert or update"),
        "",
        "extra-state 'old'",
    ),
    "any case": (job(state=f"state text not null check (lower(state) in {STATES})"), "", "extra-state 'NEW'"),
    "unanchored": (job(state="state text not null check (state ~ '^new|run|done|dead$')"), "", "extra-state"),
    "code in a range": (job(state="state int not null check (state between 0 and 9)"), CODES, "extra-state '3'"),
    "open behind another check": (
        job("at date check ((state in ('new', 'run', 'done', 'dead')) = (at is null))", state="state text not null"),
        "",
        "extra-state",
    ),
    "open behind a seed row": (
        job("lane text not null unique", state="state text not null") + "insert into job values (30001, 'new', 'a')",
        "",
        "extra-state",
    ),
    "open behind a trigger": (OPEN + NOISE, "", "extra-state"),
    "closed on update only": (OPEN + trigger(UNKNOWN), "", "extra-state by INSERT"),
    "closed on insert only": (OPEN + trigger(UNKNOWN, on="before insert"), "", "extra-state by UPDATE"),
    "check holds a null": (job(state=STATE.replace("'run'", "'run', null")), "", "extra-state"),
    "nullable": (job(state=STATE.replace("not null", "")), "", "null-state"),
    "missing literal": (job(state=STATE.replace("'run', ", "")), "", "refused-state run"),
    "missing label": (
        "create type s as enum ('new', 'done', 'dead');" + job(REASON, state="state s not null"),
        "",
        "refused-state run",
    ),
    "too short": (job(REASON, state=STATE.replace("text", "varchar(3)")), "", "refused-state done, dead"),
    "missing lookup row": (
        LOOKUP.format("") + "delete from s where name = 'run';" + job(state="state text not null references s"),
        "",
        "refused-state run",
    ),
    "missing shape": (
        job("at date check (state in ('new', 'run') and at is null or state = 'done' and at is not null)"),
        "",
        "refused-state dead",
    ),
    "missing in a trigger": (
        OPEN + trigger(UNKNOWN.replace("'run', ", ""), on="after insert or update"),
        "",
        "refused-state run",
    ),
    "one way only": (
        job("reason text check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "passes on null": (
        job("reason text check (state <> 'dead' or reason <> '')"),
        IMPLIES,
        "implied-column NULL in dead",
    ),
    "either of two": (
        job("at date, reason text, check ((state = 'dead') = (at is not null or reason is not null))"),
        IMPLIES,
        "implied-column NULL in dead",
    ),
    "both of two": (
        job("at date, reason text, check ((state = 'dead') = (at is not null and reason is not null))"),
        IMPLIES,
        "implied-column set in new",
    ),
    "excused by another column": (
        job("n int not null default 0, reason text, check ((state = 'dead') = (reason is not null) or n > 40)"),
        IMPLIES,
        "implied-column",
    ),
    "hidden by a value list": (
        job("reason text check (reason in ('lost', 'late')), check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "hidden by a foreign key": (
        job("reason int references job check (reason <> id), check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "implied on change of state only": (
        job("reason text")
        + trigger("(new.state = 'dead') = (new.reason is null)", on="after insert or update of state"),
        IMPLIES,
        "implied-column by UPDATE",
    ),
    "contradicted": (job(REASON), 'implies.dead.null = "reason"', "implied-column set in dead"),
    "no guard": (job(REASON), TERMINAL, "guard-gap dead -> new"),
    "no guard behind a trigger": (job() + NOISE, TERMINAL, "guard-gap"),
    "one pair open": (
        job(REASON) + trigger(f"{ENDED} and (old.state, new.state) <> ('done', 'dead')"),
        TERMINAL,
        r"guard-gap allows done -> dead\.",
    ),
    "terminal guard for edges": (job() + trigger(ENDED), EDGES, "guard-gap new -> done"),
    "open pair behind an epoch": (
        job("epoch int not null") + trigger(EPOCH, f"{ENDED} and new.state <> 'run'"),
        TERMINAL,
        "guard-gap done -> run",
    ),
    "guard with a back door": (
        job("force bool") + trigger(f"{ENDED} and new.force is not true"),
        TERMINAL,
        "guard-gap",
    ),
    "guard lets one reason past": (
        job() + trigger(f"{ENDED} and new.note is distinct from 'reopened'"),
        TERMINAL,
        "guard-gap",
    ),
    "guard forgets worn rows": (job("n int not null") + trigger(f"{ENDED} and old.n < 5"), TERMINAL, "guard-gap"),
    "guard forgets one kind": (job(KIND) + trigger(f"old.kind in ('a', 'b') and {ENDED}"), TERMINAL, "guard-gap"),
    "insert forgets one kind": (
        job(KIND, state="state text not null")
        + trigger(f"new.kind <> 'c' and {UNKNOWN}", on="before insert", name="start")
        + trigger(UNKNOWN),
        "",
        "extra-state by INSERT",
    ),
    "not valid first link": (
        job("at date, reason text, check ((at is null) = (reason is null))")
        + "alter table job add check ((state = 'dead') = (at is not null)) not valid",
        IMPLIES,
        "not-valid",
    ),
    "guard of another column": (job() + trigger(ENDED, on="after update of note"), TERMINAL, "guard-gap"),
    "guard only warns": (job() + trigger(ENDED, then="raise warning 'no'"), TERMINAL, "guard-gap"),
    "row changes partition": (BY_STATE + trigger(ENDED), TERMINAL, "guard-gap done -> new"),
    "frozen": (job() + trigger("old.state = 'dead'", ENDED), METADATA, "frozen-metadata keeps dead"),
    "frozen but for no change": (
        job() + trigger("old.state like 'd%' and new is distinct from old"),
        METADATA,
        "frozen-metadata",
    ),
    "before": (job() + trigger(ENDED, on="before update"), TERMINAL, "before-guard"),
    "before, by another column": (
        job("at date check ((state in ('done', 'dead')) = (at is not null))")
        + trigger("old.at is not null", on="before update"),
        TERMINAL,
        "before-guard",
    ),
    "checks contradict": (job(REASON.replace("text", "text not null")), "", "refused-state new, run, done:"),
    "before and silent": (job() + trigger(ENDED, on="before update", then="return old"), TERMINAL, "before-guard"),
    "before and not promised": (job() + trigger(UNLISTED, on="before update"), "", "before-guard"),
    "disabled": (job() + trigger(ENDED) + "alter table job disable trigger guard", TERMINAL, "disabled is disabled"),
    "replica": (job() + trigger(ENDED) + "alter table job enable replica trigger guard", TERMINAL, "disabled replica"),
    "disabled list": (
        OPEN + trigger(UNKNOWN, on="after insert or update") + "alter table job disable trigger guard",
        "",
        "disabled",
    ),
    "not valid": (OPEN + closed("job", "not valid"), "", "not-valid"),
    "not valid link": (
        job("at date, reason text, check ((state = 'dead') = (at is not null))")
        + "alter table job add check ((at is null) = (reason is null)) not valid",
        IMPLIES,
        "not-valid",
    ),
    "not valid domain": (
        "create domain s text;"
        + job(state="state s not null")
        + f"alter domain s add check (value in {STATES}) not valid",
        "",
        "not-valid",
    ),
    "one list partition open": (BY_LIST + closed("a"), "", r"extra-state \(in b\)"),
    "one hash partition open": (BY_HASH + closed("b"), "", r"extra-state \(in a\)"),
    "one partition unguarded": (BY_LIST + closed("job") + trigger(ENDED, table="a"), TERMINAL, r"guard-gap \(in b\)"),
    "disabled on one partition": (
        BY_LIST + closed("job") + trigger(ENDED) + "alter table b disable trigger guard",
        TERMINAL,
        "disabled on b",
    ),
    "default partition": (BY_STATE + "create table c partition of job default", "", r"extra-state \(in c\)"),
    "heir unguarded": (
        job() + trigger(ENDED) + "create table heir () inherits (job)",
        TERMINAL,
        r"guard-gap \(in heir\)",
    ),
    "expression": ("create table job (id int primary key, began date, ended date)", TIMES, "expression"),
}
