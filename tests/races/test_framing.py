"""However a stream is cut into packets, the proxy passes on what it was given, and bad bytes raise only BadFrame."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.steps.wire import messages
from statefence.steps.wire.link import Link
from statefence.steps.wire.messages import FLUSH, SYNC, BadFrame, Framer, message
from statefence.steps.wire.statements import classify, shape, split

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=120)
STARTUP = (17).to_bytes(4) + (196608).to_bytes(4) + b"user\0me\0\0"
READY = message(b"Z", b"I")
TEXTS = st.sampled_from([b"begin", b"select * from t", b"update t set a = 'x;\xc3\xa9'", b"commit", b"\xff(", b""])
CUTS = st.lists(st.integers(1, 40), min_size=1, max_size=8)
FRAMES = st.builds(message, st.binary(min_size=1, max_size=1), st.binary(max_size=30))
REQUESTS = st.one_of(
    TEXTS.map(lambda text: messages.extended(text)),
    TEXTS.map(lambda text: SYNC + message(b"Q", text + b"\0")),
    st.sampled_from([SYNC, FLUSH, message(b"C", b"Sname\0"), message(b"D", b"S\0")]),
)
REPLIES = {b"P": b"1", b"B": b"2", b"C": b"3", b"D": b"n", b"E": b"C", b"Q": b"CZ", b"S": b"Z", b"H": b""}


def packets(data, sizes):
    while data:
        for size in sizes:
            yield data[:size]
            data = data[size:]


def logged_in():
    link = Link()
    link.hear_client(STARTUP)
    link.hear_server(READY)
    link.to_server.clear()
    link.to_client.clear()
    return link


def replies(sent):
    return b"".join(message(bytes([kind]), b"I") for framed in sent for kind in REPLIES[framed[:1]])


@SEEDED
@given(st.lists(FRAMES, max_size=8), CUTS)
def test_messages_come_out_whole(frames, sizes):
    framer = Framer(starting=True)
    found = [framed for packet in packets(STARTUP + b"".join(frames), sizes) for framed in framer.feed(packet)]
    assert found == [STARTUP, *frames]


@SEEDED
@given(st.lists(REQUESTS, max_size=8), CUTS, st.booleans())
def test_a_dialogue_arrives_unchanged_and_one_statement_at_a_time(requests, sizes, hold_commit):
    link, server, received = logged_in(), Framer(), []
    stream = b"".join(requests) + SYNC
    for packet in packets(stream, sizes):
        link.hear_client(packet)
        while link.next:
            link.dispatch(hold_commit=hold_commit)
            sent = server.feed(bytes(link.to_server))
            link.to_server.clear()
            assert sum(framed[:1] in b"EQ" for framed in sent) <= 1
            received += sent
            for reply in packets(replies(sent), sizes):
                link.hear_server(reply)
    wanted = [framed for framed in Framer().feed(stream) if framed != FLUSH]
    assert [framed for framed in received if framed != FLUSH] == wanted
    assert link.to_client == replies(wanted)
    assert link.idle


@SEEDED
@given(st.lists(st.tuples(st.booleans(), FRAMES | REQUESTS | st.binary(max_size=12)), max_size=10), st.booleans())
def test_noise_from_either_side_raises_nothing_but_bad_frame(traffic, finely):
    link = logged_in()
    link.finely = finely
    with suppress(BadFrame):
        for from_client, data in traffic:
            (link.hear_client if from_client else link.hear_server)(data)
            while link.next:
                link.dispatch(hold_commit=True)
    assert Framer().feed(bytes(link.to_server) + SYNC)[-1] == SYNC, "only whole messages reach the server"


@pytest.mark.parametrize("opening", [b"\x16\x03\x01\x02\x00\x01\x00\x01", b"GET / HTTP/1.1\r\n", b"\0\0\0\0"])
def test_another_protocol_is_refused_at_once(opening):
    with pytest.raises(BadFrame):
        Link().hear_client(opening)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("select 1", "free"),
        ("select pg_advisory_unlock_all(); close all; unlisten *; reset all", "free"),
        ("rollback to savepoint a", "free"),
        ("select oid from pg_catalog.pg_type", "free"),
        ("select count(*) from job", "read"),
        ("select * from job for share", "write"),
        ("select claim()", "write"),
        ("with gone as (delete from job returning 1) select 1", "write"),
        ("call claim()", "write"),
        ("lock job", "other"),
        ("selec", "other"),
    ],
)
def test_kinds_of_statement(text, kind):
    assert classify(text.encode()) == kind


def test_a_query_is_split_only_where_its_parts_mean_the_same():
    assert split("update t set a = 'é;'; delete from t".encode()) == (
        "update t set a = 'é;'".encode(),
        b"delete from t",
    )
    assert len(split(b"begin; lock t; commit")) == 3
    assert split(b"lock t; delete from t") == split(b"begin; copy t from stdin; commit") == ()


def test_a_shape_has_no_values():
    assert (
        shape(b"select * from t where at < '1:00'") == shape(b"select * from t where at < '2:00'") != shape(b"table t")
    )
