"""Races that need the right company: a third event, an unlike row, or an earlier request."""

import pytest

from tests.walk.twins import SETTINGS, add, assert_only_the_twin_fails, call, lifecycle, move, table

CLAIM = {
    "schema.sql": table("claim", "filed", ", asked int not null default 1, granted int"),
    "invariants/granted.sql": "select id from claim where granted <> asked",
    "specs/claim.toml": lifecycle(
        "claim",
        ["filed", "draft", "paid"],
        add("claim", "filed"),
        move("claim", "filed", "draft"),
        '[events.refile]\nfrom = "draft"\nto = "filed"\nargs.sum = [1, 2]\n'
        "sql = \"update claim set state = 'filed', asked = :sum where id = :id and state = 'draft'\"",
        '[events.pay]\nfrom = "filed"\nto = "paid"\nsql = ["select asked from claim where id = :id for update", '
        "\"update claim set state = 'paid', granted = :asked where id = :id and state = 'filed' returning id\"]",
    ),
}
WALLET = {
    "schema.sql": table("wallet", "open") + table("debit", "new", ", wallet_id int references wallet"),
    "invariants/settled.sql": "select debit.id from debit join wallet on wallet.id = wallet_id "
    "where wallet.state = 'shut' and debit.state = 'sent'",
    "specs/wallet.toml": lifecycle(
        "wallet",
        ["open", "frozen", "shut"],
        add("wallet", "open"),
        move("wallet", "open", "frozen"),
        move(
            "wallet", "frozen", "shut", "not exists (select from debit where wallet_id = wallet.id and state = 'sent')"
        ),
    ),
    "specs/debit.toml": lifecycle(
        "debit",
        ["new", "sent", "void", "done"],
        '[events.add]\ncreates = "new"\nargs.wallet.row = "wallet"\n'
        'sql = "insert into debit (wallet_id) values (:wallet)"',
        '[events.send]\nfrom = "new"\nto = "sent"\n'
        "when = \"(select state from wallet where id = wallet_id) = 'open'\"\n"
        "sql = [\"select from wallet where id = (select wallet_id from debit where id = :id) and state = 'open' "
        "for share\", \"update debit set state = 'sent' where id = :id and state = 'new' returning id\"]",
        move("debit", "new", "void"),
        move("debit", "sent", "done"),
    ).replace('terminal = "done"', 'terminal = ["void", "done"]'),
}
OUTBOX = {
    "schema.sql": table("letter", "due") + "create table bookmark as select 0 as seen;",
    "specs/letter.toml": lifecycle(
        "letter",
        ["due", "sent"],
        add("letter", "due"),
        '[events.relay]\nfrom = "due"\nto = "sent"\npicks = true\nsql = ["select seen from bookmark for update", '
        "\"update letter set state = 'sent' where state = 'due' and id > :seen * 0 returning id\", "
        '"update bookmark set seen = greatest(seen, :id)"]',
    ),
}
FREE = "not exists (select from visit other where slot = :slot and state = 'set' and id <> {})"
VISIT = {
    "schema.sql": table("visit", "set", ", slot int"),
    "specs/visit.toml": lifecycle(
        "visit",
        ["set", "over"],
        '[events.book]\ncreates = "set"\nargs.slot = [9, 10, 11]\nsql = ["select pg_advisory_xact_lock(1)", '
        f'"insert into visit (slot) select :slot where {FREE.format(0)} returning id"]',
        f'[events.shift]\nfrom = "set"\nargs.slot = [9, 10, 11]\nwhen = "{FREE.format("visit.id")}"\n'
        'sql = ["select pg_advisory_xact_lock(01)", '
        f"\"update visit set slot = :slot where id = :id and state = 'set' and {FREE.format(':id')} returning id\"]",
        move("visit", "set", "over"),
    ),
}
TRANSFER = {
    "schema.sql": table("transfer", "due", ", source int, target int, check (source <> target)")
    + "create table account as select id, 0 as funds from generate_series(1, 3) id;",
    "specs/transfer.toml": lifecycle(
        "transfer",
        ["due", "done"],
        '[events.ask]\ncreates = "due"\nargs = { source = [1, 2, 3], target = [1, 2, 3] }\nrefusals = "23514"\n'
        'sql = "insert into transfer (source, target) values (:source, :target)"',
        call("settle", "due", "done"),
    ),
    "desk.py": """
def settle(conn, id):
    with conn.transaction():
        done = "update transfer set state = 'done' where id = %s and state = 'due' returning source, target"
        if not (ends := conn.execute(done, [id]).fetchone()):
            return False
        for account, change in sorted(zip(ends, (-1, 1))):
            conn.execute("update account set funds = funds + %s where id = %s", [change, account])
""",
}
VOTED = "exists (select from vote where motion = :id and voter = :voter)"
MOTION = {
    "schema.sql": table("motion", "open") + "create table vote (motion int, voter text, primary key (motion, voter));",
    "invariants/quorum.sql": "select id from motion where state = 'open' "
    "and (select count(*) from vote where vote.motion = id) >= 4",
    "specs/motion.toml": lifecycle(
        "motion",
        ["open", "carried"],
        add("motion", "open"),
        '[events.vote]\nfrom = "open"\nto = ["open", "carried"]\nargs.voter = ["a", "b", "c", "d"]\n'
        f'when = "not {VOTED}"\n'
        "sql = [\"select from motion where id = :id and state = 'open' for update\", "
        '"insert into vote values (:id, :voter) on conflict do nothing returning voter", '
        "\"update motion set state = 'carried' where id = :id "
        'and (select count(*) from vote where motion = :id) >= 4"]',
    ),
}
BASKET = {
    "schema.sql": table("basket", "open", ", total int not null default 0")
    + "create table item (basket int, name text, count int, primary key (basket, name));",
    "invariants/total.sql": "select id from basket "
    "where total <> (select coalesce(sum(count), 0) from item where item.basket = id)",
    "specs/basket.toml": lifecycle(
        "basket",
        ["open", "paid"],
        add("basket", "open"),
        '[events.put]\nfrom = "open"\nargs.name = ["tea", "jam"]\ncall = "desk:put"',
        move("basket", "open", "paid"),
    ),
    "desk.py": """
import psycopg
def put(conn, id, name):
    with conn.transaction():
        conn.execute("select from basket where id = %s for update", [id])
        try:
            with conn.transaction():
                found = conn.execute("select total from basket where id = %s and state = 'open' for update", [id])
                if not (total := found.fetchone()):
                    return False
                conn.execute("insert into item values (%s, %s, 1)", [id, name])
        except psycopg.errors.UniqueViolation:
            conn.execute("update item set count = count + 1 where basket = %s and name = %s", [id, name])
        conn.execute("update basket set total = %s + 1 where id = %s", [total[0], id])
""",
}
PURSE = {
    "schema.sql": table("purse", "open", ", coins int not null default 1, seen timestamptz"),
    "specs/purse.toml": lifecycle(
        "purse",
        ["open", "shut"],
        add("purse", "open"),
        '[events.spend]\nfrom = "open"\nwhen = "coins > 0"\n'
        "sql = [\"select coins from purse where id = :id and state = 'open' and coins > 0 for update\", "
        "\"update purse set coins = coins - 1, seen = clock_timestamp() where id = :id and state = 'open' "
        'returning id"]',
        move("purse", "open", "shut"),
    ),
}
OVERWRITES = {**PURSE, "specs/purse.toml": PURSE["specs/purse.toml"].replace("= coins - 1", "= :coins - 1")}
AUDITED = {
    "schema.sql": table("job", "new", ", epoch int not null default 0") + "create table audit (job int);",
    "specs/job.toml": lifecycle(
        "job",
        ["new", "held", "done"],
        add("job", "new"),
        '[events.claim]\nfrom = "new"\nto = "held"\ngrants = "lease"\n'
        "sql = \"update job set state = 'held', epoch = epoch + 1 where id = :id and state = 'new' returning epoch\"",
        '[events.reap]\nfrom = "held"\nto = "new"\npicks = true\nrevokes = "lease"\n'
        "sql = \"update job set state = 'new' where id in (select id from job where state = 'held' "
        'for update skip locked)"',
        '[events.finish]\nfrom = "held"\nto = "done"\nholds = "lease"\n'
        'sql = ["select from job where id = :id and epoch = :epoch for no key update", '
        "\"update job set state = 'done' where id = :id and state = 'held' returning id\", "
        '"insert into audit values (:id)"]',
    ),
}
REQUEST = {
    "schema.sql": table("gift", "new", ", key text unique, sum int"),
    "specs/gift.toml": lifecycle(
        "gift",
        ["new", "sent"],
        '[events.add]\ncreates = "new"\nidempotent = true\nargs.key.fresh = "text"\ncall = "desk:add"',
        move("gift", "new", "sent"),
    ),
    "desk.py": """
def add(conn, key):
    if not conn.execute("select from gift where key = %s", [key]).rowcount:
        conn.execute("insert into gift (key, sum) values (%s, 5) on conflict (key) do nothing", [key])
""",
}
PAGE = {
    "schema.sql": table("page", "draft", ", keys text[] not null default '{}'"),
    "specs/page.toml": lifecycle(
        "page",
        ["draft", "review", "live"],
        add("page", "draft"),
        '[events.advance]\nfrom = ["draft", "review"]\nto = ["review", "live"]\nidempotent = true\n'
        'args.key.fresh = "text"\nsql = ["select from page where id = :id and :key <> all(keys) for update", '
        "\"update page set keys = keys || :key::text, state = case state when 'draft' then 'review' else 'live' end "
        "where id = :id and state <> 'live' returning id\"]",
    ),
}
SPENDS = {
    "schema.sql": PURSE["schema.sql"] + "create table log (purse int);",
    "specs/purse.toml": lifecycle(
        "purse",
        ["open", "shut"],
        add("purse", "open"),
        '[events.spend]\nfrom = "open"\nwhen = "coins > 0"\ncall = "desk:spend"',
        move("purse", "open", "shut"),
    ),
    "statefence.toml": 'journals = "log"\n' + SETTINGS,
    "desk.py": """
def spend(conn, id):
    conn.execute("insert into log values (%s)", [id])
    if not conn.execute("select from purse where id = %s and state = 'open' and coins > 0", [id]).rowcount:
        return False
    spent = conn.execute("update purse set coins = coins - 1 where coins > 0 and id = %s and state = 'open'", [id])
    if spent.rowcount:
        conn.execute("update purse set seen = now() where id = %s", [id])
    return spent.rowcount == 1
""",
}
TOKENS = {
    "schema.sql": table("ride", "due") + "create table card (id serial primary key, rides int);"
    "insert into card (rides) values (1);",
    "specs/ride.toml": lifecycle(
        "ride",
        ["due", "off", "paid"],
        add("ride", "due"),
        move("ride", "due", "off"),
        '[events.pay]\nfrom = "due"\nto = "paid"\nwhen = "exists (select from card where rides > 0)"\n'
        'sql = ["select pg_advisory_xact_lock(1)", "select from card where rides > 0", '
        '"delete from card returning rides", "insert into card (rides) values (:rides - 1)", '
        "\"update ride set state = 'paid' where id = :id and state = 'due' returning id\"]",
    ).replace('terminal = "paid"', 'terminal = ["off", "paid"]'),
}
PICKS = {
    "schema.sql": table("job", "new") + "create table log (job int);",
    "specs/job.toml": lifecycle(
        "job", ["new", "done"], add("job", "new"), call("run", "new", "done", 'picks = true\ngrants = "result"')
    ),
    "desk.py": """
def run(conn):
    with conn.transaction():
        if job := conn.execute("select id from job where state = 'new' limit 1 for update skip locked").fetchone():
            conn.execute("update job set state = 'done' where id = %s and state = 'new'", job)
            conn.execute("insert into log values (%s)", job)
            return {"id": job[0]}
""",
}
PICKS_BLINDLY = {
    **PICKS,
    "specs/job.toml": PICKS["specs/job.toml"].replace('grants = "result"', ""),
    "desk.py": PICKS["desk.py"].replace(" and state = 'new'", ""),
}
CASES = {
    "both spend the last coin after a first commit": (
        SPENDS,
        ("desk.py", "coins > 0 and id", "id", "race/not-refused"),
    ),
    "the loser ignores that it matched no row": (
        SPENDS,
        ("desk.py", "spent.rowcount == 1", "True", "race/not-refused"),
    ),
    "both replace the row that counts": (
        TOKENS,
        ("specs/ride.toml", '"select pg_advisory_xact_lock(1)", ', "", "race/not-refused"),
    ),
    "both are handed one row": (PICKS, ("desk.py", " for update skip locked", "", "race/illegal-edge")),
    "both finish one row": (PICKS_BLINDLY, ("desk.py", " for update skip locked", "", "race/illegal-edge")),
    "two copies of a request each take a step": (PAGE, ("specs/page.toml", " for update", "", "race/repeat-wrote")),
    "both spend the last coin": (PURSE, ("specs/purse.toml", " for update", "", "race/not-refused")),
    "both write the same balance": (OVERWRITES, ("specs/purse.toml", " for update", "", "race/not-refused")),
    "a reaper that skips locked rows overtakes a holder": (
        AUDITED,
        ("specs/job.toml", " for no key update", "", "race/stale-handle"),
    ),
    "a second copy of a request adds to the first": (
        REQUEST,
        ("desk.py", "do nothing", "do update set sum = gift.sum + 5", "race/repeat-wrote"),
    ),
    "a row leaves its state and comes back changed": (CLAIM, ("specs/claim.toml", " for update", "", "race/invariant")),
    "a parent ends in two steps": (WALLET, ("specs/debit.toml", "for share", "for key share", "race/invariant")),
    "a relay passes over a late commit": (OUTBOX, ("specs/letter.toml", " * 0", "", "race/stuck")),
    "two rows want one value": (VISIT, ("specs/visit.toml", "lock(01)", "lock_shared(1)", "race/not-refused")),
    "two rows lock two others in opposite order": (TRANSFER, ("desk.py", "sorted(", "list(", "race/deadlock")),
    "the last two votes of a quorum": (MOTION, ("specs/motion.toml", "for update", "for key share", "race/invariant")),
    "a second request takes another way through the code": (
        BASKET,
        (
            "desk.py",
            'where id = %s for update", [id])\n        try',
            'where id = %s", [id])\n        try',
            "race/deadlock",
        ),
    ),
}


@pytest.mark.parametrize(("files", "fault"), CASES.values(), ids=CASES)
def test_the_sound_system_passes_and_its_twin_does_not(cli, write_suite, files, fault):
    assert_only_the_twin_fails(cli, write_suite, files, fault)
