"""Races inside an event that is not one transaction, and what is no fault there."""

import json

import pytest

from tests.walk.twins import SETTINGS, add, assert_only_the_twin_fails, call, lifecycle, move, table

LIBRARY = {
    "schema.sql": table("loan", "waiting"),
    "invariants/once.sql": "select count(*) from loan where state = 'out' having count(*) > 1",
    "specs/loan.toml": lifecycle(
        "loan",
        ["waiting", "out", "back"],
        add("loan", "waiting"),
        call("lend", "waiting", "out", "picks = true"),
        call("give_back", "out", "back", 'moves = "loan"'),
    ),
    "desk.py": """
NEXT = "update loan set state = 'out' where id = (select min(id) from loan where state = 'waiting')"
FREE = " and not exists (select from loan where state = 'out')"
def lend(conn, condition=FREE):
    with conn.transaction():
        conn.execute("select pg_advisory_xact_lock(1)")
        return conn.execute(NEXT + condition).rowcount == 1
def give_back(conn, id):
    if not conn.execute("update loan set state = 'back' where id = %s and state = 'out'", [id]).rowcount:
        return False
    lend(conn, FREE)
""",
}
BATCH = {
    "schema.sql": table("batch", "open") + table("part", "new", ", batch_id int references batch"),
    "specs/batch.toml": lifecycle(
        "batch",
        ["open", "done"],
        '[events.add]\ncreates = "open"\nsql = ["insert into batch default values returning id", '
        '"insert into part (batch_id) select :id from generate_series(1, 3)"]',
        call("close", "open", "done"),
        "when = \"not exists (select from part where batch_id = batch.id and state <> 'made')\"",
    ),
    "specs/part.toml": lifecycle(
        "part", ["new", "busy", "made"], move("part", "new", "busy"), move("part", "busy", "made")
    ),
    "desk.py": """
def close(conn, id):
    for state in ("new", "busy"):
        if conn.execute("select from part where batch_id = %s and state = %s", [id, state]).rowcount:
            return False
    return conn.execute("update batch set state = 'done' where id = %s and state = 'open'", [id]).rowcount == 1
""",
}
RENDER = {
    "schema.sql": table("film", "new") + "create table bill (film int);",
    "specs/film.toml": lifecycle(
        "film",
        ["new", "busy", "cut", "done"],
        add("film", "new"),
        '[events.start]\nfrom = "new"\nto = "busy"\n[events.finish]\nfrom = "busy"\nto = "done"',
        call("render", "new", "done"),
        call("stop", "busy", "cut"),
    ).replace('terminal = "done"', 'terminal = ["cut", "done"]'),
    "desk.py": """
def swap(conn, id, old, new):
    return conn.execute("update film set state = %s where id = %s and state = %s", [new, id, old]).rowcount == 1
def render(conn, id):
    if not swap(conn, id, "new", "busy"):
        return False
    with conn.transaction():
        if (done := swap(conn, id, "busy", "done")):
            conn.execute("insert into bill values (%s)", [id])
    return done
def stop(conn, id):
    if not conn.execute("select from film where id = %s and state = 'busy'", [id]).rowcount:
        return False
    return swap(conn, id, "busy", "cut")
""",
}
BLIND_STOP = """conn.execute("update film set state = 'cut' where id = %s", [id]).rowcount == 1"""
CART = {
    "schema.sql": table("cart", "open") + table("line", "open", ", cart_id int references cart"),
    "specs/cart.toml": lifecycle(
        "cart",
        ["open", "shut"],
        '[[children]]\nspec = "line"\nvia = "cart_id"',
        '[events.add]\ncreates = "open"\ncall = "desk:add"',
        '[events.shut]\nfrom = "open"\nto = "shut"\n'
        "sql = [\"update cart set state = 'shut' where id = :id and state = 'open'\", "
        "\"update line set state = 'void' where cart_id = :id\"]",
    ),
    "specs/line.toml": lifecycle(
        "line", ["open", "void"], '[events.void]\nfrom = "open"\nto = "void"\nby_parent = true'
    ),
    "desk.py": """
def add(conn):
    [id] = conn.execute("insert into cart default values returning id").fetchone()
    conn.execute("insert into line (cart_id) select id from cart where id = %s and state = 'open' for share", [id])
""",
}
SLUICE = {
    "schema.sql": table("boat", "up") + "create table gate as select false as open, 0 as cycles;",
    "specs/boat.toml": lifecycle(
        "boat",
        ["up", "sunk", "down"],
        add("boat", "up"),
        move("boat", "up", "sunk"),
        call("sail", "up", "down", 'when = "(select open from gate)"'),
        '[events.cycle]\nfrom = "up"\ncall = "desk:cycle"',
    ).replace('terminal = "down"', 'terminal = ["sunk", "down"]'),
    "desk.py": """
def cycle(conn, id):
    if not conn.execute("select from boat where id = %s and state = 'up'", [id]).rowcount:
        return False
    conn.execute("update gate set open = true")
    conn.execute("update gate set open = false, cycles = cycles + 1")
def sail(conn, id):
    with conn.transaction():
        [is_open] = conn.execute("select open from gate for share").fetchone()
        sailing = "update boat set state = 'down' where id = %s and state = 'up'"
        return is_open and conn.execute(sailing, [id]).rowcount == 1
""",
}
PARCEL = {
    "schema.sql": table("parcel", "new", ", price int not null default 1")
    + "create table charge (parcel int primary key, price int);",
    "invariants/charged.sql": "select id from parcel join charge on charge.parcel = id "
    "where state = 'lost' or state = 'sent' and charge.price <> parcel.price",
    "specs/parcel.toml": lifecycle(
        "parcel",
        ["new", "lost", "sent"],
        add("parcel", "new"),
        call("send", "new", "sent"),
        call("lose", "new", "lost"),
        '[events.reprice]\nfrom = "new"\ncall = "desk:reprice"',
    ).replace('terminal = "sent"', 'terminal = ["lost", "sent"]'),
    "desk.py": """
def alone(work):
    def event(conn, id):
        conn.execute("select pg_advisory_lock(1)")
        if is_new := conn.execute("select from parcel where id = %s and state = 'new'", [id]).rowcount == 1:
            for statement in work:
                conn.execute(statement.format(id=id))
        conn.execute("select pg_advisory_unlock(1)")
        return is_new
    return event
REFUND = "delete from charge where parcel = {id}"
CHARGE = "insert into charge select id, price from parcel where id = {id} on conflict (parcel) do "
send = alone([CHARGE + "update set price = excluded.price", "update parcel set state = 'sent' where id = {id}"])
lose = alone([REFUND, "update parcel set state = 'lost' where id = {id}"])
reprice = alone(["update parcel set price = 2 where id = {id}"])
""",
}
PAYMENT = {
    "schema.sql": table("bill", "due", ", since timestamptz") + "create table receipt (bill int);",
    "invariants/receipt.sql": "select id from bill join receipt on receipt.bill = id where state = 'void'",
    "specs/bill.toml": lifecycle(
        "bill",
        ["due", "paying", "void", "paid"],
        'clock = "since"',
        add("bill", "due"),
        '[events.begin]\nfrom = "due"\nto = "paying"\n[events.confirm]\nfrom = "paying"\nto = "paid"',
        '[events.pay]\nfrom = "due"\nto = ["paying", "paid"]\ncall = "desk:pay"',
        move("bill", "paying", "void", "since < now() - interval '1 hour'"),
    ).replace('terminal = "paid"', 'terminal = ["void", "paid"]'),
    "desk.py": """
def pay(conn, id):
    begun = conn.execute("update bill set state = 'paying', since = now() where id = %s and state = 'due'", [id])
    if not begun.rowcount:
        return False
    with conn.transaction():
        if conn.execute("update bill set state = 'paid' where id = %s and state = 'paying'", [id]).rowcount:
            conn.execute("insert into receipt values (%s)", [id])
""",
}
WORKER = {
    "schema.sql": table("job", "new", ", since timestamptz, try int not null default 0, done_by int"),
    "invariants/fenced.sql": "select id from job where done_by <> try",
    "specs/job.toml": lifecycle(
        "job",
        ["new", "held", "done"],
        'clock = "since"',
        add("job", "new"),
        '[events.hold]\nfrom = "new"\nto = "held"\n[events.finish]\nfrom = "held"\nto = "done"',
        call("work", "new", "done", "picks = true"),
        move("job", "held", "new", "since < now() - interval '1 hour'"),
    ),
    "desk.py": """
def work(conn):
    job = conn.execute(
        "update job set state = 'held', since = now(), try = try + 1 "
        "where id = (select id from job where state = 'new' order by id limit 1 for update skip locked) "
        "returning try, id, try").fetchone()
    if job:
        conn.execute("update job set state = 'done', done_by = %s where id = %s and state = 'held' and try = %s", job)
    return bool(job)
""",
}
DRAIN = {
    "schema.sql": table("mail", "new") + "create table sending (mail int);",
    "invariants/once.sql": "select mail from sending group by mail having count(*) > 1",
    "specs/mail.toml": lifecycle(
        "mail", ["new", "sent"], add("mail", "new"), call("drain", "new", "sent", "picks = true")
    ),
    "desk.py": """
def drain(conn):
    lock = first = "for update skip locked"
    while True:
        with conn.transaction():
            chunk = conn.execute(f"select id from mail where state = 'new' order by id limit 3 {lock}").fetchall()
            for id in chunk:
                conn.execute("insert into sending values (%s)", id)
                conn.execute("update mail set state = 'sent' where id = %s", id)
        if len(chunk) < 3:
            return True
        lock = first
""",
}
UNDOES = RENDER["desk.py"].replace(
    "    return done",
    "        else:\n"
    "            conn.execute('insert into bill values (0)')\n"
    "    conn.execute('delete from bill where film = 0')\n"
    "    return done",
)
HELPED = {
    **RENDER,
    "specs/film.toml": RENDER["specs/film.toml"].replace(
        'to = "done"\n', "to = 'done'\nsql = \"update film set state = 'done' where id = :id and state = 'busy'\"\n", 1
    ),
    "desk.py": RENDER["desk.py"].replace(
        "return done", "return conn.execute('select state from film where id = %s', [id]).fetchone() == ('done',)"
    ),
}
CASES = {
    "a worker is reaped, and another takes its row": (WORKER, ("desk.py", "try = %s", "try >= %s", "race/invariant")),
    "a later chunk is not locked": (
        DRAIN,
        ("desk.py", "        lock = first\n", "        lock = ''\n", "race/invariant"),
    ),
    "an event that has lost its row takes back what it wrote": (
        {**RENDER, "desk.py": UNDOES},
        ("desk.py", "film = 0", "film = -1", "race/illegal-edge"),
    ),
    "another event finishes the work": (HELPED, ("desk.py", "== ('done',)", "!= ()", "race/illegal-edge")),
    "another event meets what a crash left": (PARCEL, ("desk.py", "[REFUND, ", "[", "race/invariant")),
    "another event comes between a crash and its retry": (
        PARCEL,
        ("desk.py", "update set price = excluded.price", "nothing", "race/invariant"),
    ),
    "a deadline that the event has set passes between its commits": (
        PAYMENT,
        ("desk.py", "[id]).rowcount:\n            conn", "[id]):\n            conn", "race/invariant"),
    ),
    "a rival takes the next in line between two commits": (
        LIBRARY,
        ("desk.py", "lend(conn, FREE)", "lend(conn, '')", "race/invariant"),
    ),
    "the last child moves between two reads": (
        BATCH,
        ("desk.py", '("new", "busy")', '("busy", "new")', "race/not-refused"),
    ),
    "a rival that only a passing state allows checks and then writes": (
        RENDER,
        ("desk.py", 'swap(conn, id, "busy", "cut")', BLIND_STOP, "race/illegal-edge"),
    ),
    "an event that has lost its row reports success": (
        RENDER,
        ("desk.py", "return done", "return True", "race/illegal-edge"),
    ),
    "an event that has lost its row goes on writing": (
        RENDER,
        ("desk.py", '"done")):', '"done")) or True:', "race/illegal-edge"),
    ),
    "a row ends before the event that makes it has": (
        CART,
        ("desk.py", " for share", "", "race/open-child"),
    ),
    "a condition that holds only between two commits": (
        SLUICE,
        ("desk.py", " for share", "", "race/not-refused"),
    ),
}


@pytest.mark.parametrize(("files", "fault"), CASES.values(), ids=CASES)
def test_the_sound_system_passes_and_its_twin_does_not(cli, write_suite, files, fault):
    assert_only_the_twin_fails(cli, write_suite, files, fault)


def test_an_event_that_only_a_crash_makes_possible_counts_as_tested(cli, write_suite):
    ran = cli("check", "--suite", write_suite({"statefence.toml": SETTINGS, **PAYMENT}), "--only", "walk,race")
    assert ran.code == 0, ran.out


@pytest.mark.parametrize(("kept", "code"), [("on conflict do nothing", 0), ("", 1)])
def test_a_retry_may_finish_an_idempotent_request_after_another_event(cli, write_suite, kept, code):
    files = {
        "statefence.toml": SETTINGS,
        "schema.sql": table("cart", "open", ", key text unique")
        + "create table memo (key text);"
        + "create unique index on memo (key);" * bool(kept),
        "specs/cart.toml": lifecycle(
            "cart",
            ["open", "shut"],
            '[events.add]\ncreates = "open"\nidempotent = true\nargs.key.fresh = "text"\ncall = "desk:add"',
            move("cart", "open", "shut"),
        ),
        "desk.py": f"""
def add(conn, key):
    conn.execute("insert into cart (key) values (%s) on conflict do nothing", [key])
    conn.execute("insert into memo values (%s) {kept}", [key])
""",
    }
    assert cli("check", "--suite", write_suite(files), "--only", "race", "--fail-fast").code == code


def test_two_copies_of_a_request_may_take_its_new_row_on_between_them(cli, write_suite):
    files = {
        "statefence.toml": SETTINGS,
        "schema.sql": table("order_", "new", ", key text unique"),
        "specs/order_.toml": lifecycle(
            "order_",
            ["new", "done"],
            '[events.add]\ncreates = ["new", "done"]\nidempotent = true\nargs.key.fresh = "text"\n'
            'moves = "order_"\ncall = "desk:add"',
            move("order_", "new", "done"),
        ),
        "desk.py": """
def add(conn, key):
    conn.execute("insert into order_ (key) values (%s) on conflict do nothing", [key])
    conn.execute("update order_ set state = 'done' where key = %s and state = 'new'", [key])
""",
    }
    ran = cli("check", "--suite", write_suite(files), "--only", "race")
    assert ran.code == 0, ran.out


@pytest.mark.parametrize(("row", "code"), [("cart 1", 1), ("cart 2", 2)])
def test_a_trace_can_name_a_row_that_its_overlap_makes_and_no_other(cli, write_suite, row, code):
    overlap = {"overlap": [{"event": "cart.add"}, {"event": "cart.shut", "row": row}], "schedule": [0, 0, 0, 1, 1, 1]}
    faulty = {**CART, "desk.py": CART["desk.py"].replace(" for share", "")}
    root = write_suite({"statefence.toml": SETTINGS, **faulty, "t.json": json.dumps({"format": 1, "steps": [overlap]})})
    assert cli("replay", root / "t.json", "--suite", root).code == code
