"""Faults that only a staged situation shows, and sound systems that a hasty search would call stuck."""

import pytest

from tests.walk.twins import add, assert_only_the_twin_fails, lifecycle, move, table


def from_stock(new):
    return (
        f'[events.{new}]\nfrom = "open"\nto = "{new}"\nwhen = "(select n from stock) > 0"\n'
        f'sql = ["select pg_advisory_xact_lock(length(\'{new}\') * 0)", "select from stock where n > 0", '
        f"\"update cart set state = '{new}' where id = :id and state = 'open' returning id\", "
        '"update stock set n = n - 1"]'
    )


LOCK = '"select pg_advisory_xact_lock(1)", '
DEAL = {
    "schema.sql": table("deal", "open") + table("vote", "asked", ", deal_id int references deal, epoch int default 0"),
    "invariants/stalled.sql": "select id from deal where state = 'open' "
    "and not exists (select from vote where deal_id = deal.id and state = 'asked')",
    "specs/deal.toml": lifecycle(
        "deal",
        ["open", "struck"],
        '[events.add]\ncreates = "open"\nsql = ["insert into deal default values returning id", '
        '"insert into vote (deal_id) select :id from generate_series(1, 4)"]',
        '[events.strike]\nfrom = "open"\nto = "struck"',
    ),
    "specs/vote.toml": lifecycle(
        "vote",
        ["asked", "cast"],
        f'[events.cast]\nfrom = "asked"\nto = "cast"\nmoves = "deal"\nsql = [{LOCK}'
        "\"update vote set state = 'cast' where id = :id and state = 'asked' returning deal_id\", "
        "\"update deal set state = 'struck' where id = :deal_id "
        "and not exists (select from vote where deal_id = deal.id and state = 'asked')\"]",
    ),
}
CLAIMED_IN_PAIRS = (
    DEAL["specs/vote.toml"]
    .replace("'asked', 'cast'", "'asked', 'held', 'cast'")
    .replace('from = "asked"', 'from = "held"\nholds = "lease"')
    .replace("id = :id and state = 'asked'", "id = :id and state = 'held' and epoch = :epoch")
    .replace("state = 'asked')", "state <> 'cast')")
) + (
    f'\n{move("vote", "held", "asked")}\nrevokes = "lease"'
    '\n[events.claim]\nfrom = "asked"\nto = "held"\npicks = true\ngrants = "lease"\n'
    "sql = \"update vote set state = 'held', epoch = epoch + 1 where id in (select id from vote "
    "where state = 'asked' order by id desc limit 2 for update skip locked) returning id, epoch\""
)
CASES = {
    "a lease that is checked, reaped and claimed again before the write": (
        {
            "schema.sql": table("job", "new", ", epoch int not null default 0"),
            "specs/job.toml": lifecycle(
                "job",
                ["new", "held", "done"],
                add("job", "new"),
                '[events.claim]\nfrom = "new"\nto = "held"\ngrants = "lease"\n'
                "sql = \"update job set state = 'held', epoch = epoch + 1 "
                "where id = :id and state = 'new' returning epoch\"",
                move("job", "held", "new") + '\nrevokes = "lease"',
                '[events.finish]\nfrom = "held"\nto = "done"\nholds = "lease"\n'
                'sql = ["select from job where id = :id and epoch = :epoch for update", '
                "\"update job set state = 'done' where id = :id and state = 'held' returning id\"]",
            ),
        },
        ("specs/job.toml", " for update", "", "race/stale-handle"),
    ),
    "a lease that lapses between its check and the write": (
        {
            "schema.sql": table("job", "new", ", epoch int not null default 0, until timestamptz"),
            "specs/job.toml": lifecycle(
                "job",
                ["new", "held", "done"],
                'clock = "until"',
                add("job", "new"),
                '[events.claim]\nfrom = "new"\nto = "held"\ngrants = "lease"\n'
                "sql = \"update job set state = 'held', epoch = epoch + 1, until = now() + interval '1 hour' "
                "where id = :id and state = 'new' returning epoch\"",
                move("job", "held", "new", "until < now()") + '\nrevokes = "lease"',
                '[events.finish]\nfrom = "held"\nto = "done"\nholds = "lease"\nwhen = "until > now()"\n'
                'sql = ["select from job where id = :id and epoch = :epoch and until > now()", '
                "\"update job set state = 'done' where id = :id and state = 'held' and epoch = :epoch returning id\"]",
            ),
        },
        ("specs/job.toml", " and epoch = :epoch returning", " returning", "race/stale-handle"),
    ),
    "two events that share a stock of ten": (
        {
            "schema.sql": table("cart", "open") + "create table stock as select 10 as n",
            "invariants/oversold.sql": "select n from stock where n < 0",
            "specs/cart.toml": lifecycle(
                "cart",
                ["open", "left", "given", "sold"],
                add("cart", "open"),
                move("cart", "open", "left"),
                *map(from_stock, ("given", "sold")),
            ).replace('terminal = "sold"', 'terminal = ["left", "given", "sold"]'),
        },
        ("specs/cart.toml", "length('given') * 0", "length('given')", "race/invariant"),
    ),
    "the last two of four children that are claimed in pairs": (
        {
            **DEAL,
            "invariants/stalled.sql": DEAL["invariants/stalled.sql"].replace("= 'asked'", "<> 'cast'"),
            "specs/vote.toml": CLAIMED_IN_PAIRS,
        },
        ("specs/vote.toml", LOCK, "", "race/invariant"),
    ),
    "the last two of four children": (
        DEAL,
        ("specs/vote.toml", LOCK, "", "race/invariant"),
    ),
    "the last of five seats": (
        {
            "schema.sql": table("seat", "held"),
            "invariants/full.sql": "select count(*) from seat having count(*) > 5",
            "specs/seat.toml": lifecycle(
                "seat",
                ["held", "used"],
                f'[events.hold]\ncreates = "held"\nsql = [{LOCK}'
                '"insert into seat select where (select count(*) from seat) < 5 returning id"]',
                move("seat", "held", "used"),
            ),
        },
        ("specs/seat.toml", LOCK, "", "race/invariant"),
    ),
    "the last of three rows that may take an edge": (
        {
            "schema.sql": table("leave", "asked"),
            "invariants/full.sql": "select count(*) from leave where state = 'given' having count(*) > 3",
            "specs/leave.toml": lifecycle(
                "leave",
                ["asked", "given", "over"],
                add("leave", "asked"),
                '[events.give]\nfrom = "asked"\nto = "given"\n'
                "when = \"(select count(*) from leave where state = 'given') < 3\"\n"
                f"sql = [{LOCK}\"update leave set state = 'given' where id = :id and state = 'asked' "
                "and (select count(*) from leave where state = 'given') < 3 returning id\"]",
                move("leave", "given", "over"),
            ),
        },
        ("specs/leave.toml", LOCK, "", "race/invariant"),
    ),
    "a request that comes again after another": (
        {
            "schema.sql": table("account", "open") + "create table credit (key text unique);",
            "specs/account.toml": lifecycle(
                "account",
                ["open", "closed"],
                add("account", "open"),
                '[events.credit]\nfrom = ["open", "closed"]\nidempotent = true\nargs = { key = { fresh = "text" } }\n'
                'sql = ["select 1", "insert into credit values (:key) on conflict do nothing"]',
                move("account", "open", "closed"),
            ),
        },
        ("specs/account.toml", '"select 1"', '"select 1", "delete from credit where key <> :key"', "walk/repeat-wrote"),
    ),
    "a row that waits for three others to end in one particular way": (
        {
            "schema.sql": table("plan", "open") + table("vote", "cast", ", plan_id int references plan"),
            "specs/plan.toml": lifecycle(
                "plan",
                ["open", "adopted"],
                add("plan", "open"),
                move(
                    "plan",
                    "open",
                    "adopted",
                    "(select count(*) from vote where plan_id = plan.id and state = 'aye') >= 3",
                ),
            ),
            "specs/vote.toml": lifecycle(
                "vote",
                ["cast", "nay", "aye"],
                '[events.add]\ncreates = "cast"\nargs = { plan = { row = "plan" } }\n'
                'sql = "insert into vote (plan_id) values (:plan)"',
                move("vote", "cast", "nay"),
                move("vote", "cast", "aye"),
            ).replace('terminal = "aye"', 'terminal = ["nay", "aye"]'),
        },
        ("specs/vote.toml", 'values (:plan)"', 'values (nullif(:plan, 1))"', "walk/stuck"),
    ),
    "a durable close that reaches too far": (
        {
            "schema.sql": table("cart", "open") + table("line", "open", ", cart_id int references cart"),
            "specs/cart.toml": lifecycle(
                "cart",
                ["open", "shut"],
                '[[children]]\nspec = "line"\nvia = "cart_id"\nclosed_by = "deliver"',
                add("cart", "open"),
                move("cart", "open", "shut"),
                "[events.deliver]\nsql = \"update line set state = 'void' where state = 'open' "
                "and cart_id in (select id from cart where state = 'shut')\"",
            ),
            "specs/line.toml": lifecycle(
                "line",
                ["open", "void"],
                '[events.add]\ncreates = "open"\nargs = { cart = { row = "cart" } }\n'
                'sql = "insert into line (cart_id) values (:cart)"',
                '[events.void]\nfrom = "open"\nto = "void"\nby_parent = true',
            ),
        },
        ("specs/cart.toml", " where state = 'shut')", ")", "walk/stray-move"),
    ),
}


@pytest.mark.parametrize(("files", "fault"), CASES.values(), ids=CASES)
def test_the_sound_system_passes_and_its_twin_does_not(cli, write_suite, files, fault):
    assert_only_the_twin_fails(cli, write_suite, files, fault)
