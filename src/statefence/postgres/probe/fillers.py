"""Values to fill a column with, the plainest first. The database sorts out those that do not fit."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice, pairwise, permutations

from statefence.postgres.candidates import neighbours
from statefence.postgres.catalog import Connection
from statefence.postgres.definitions import Type, read_type
from statefence.postgres.patterns import like_sample, regex_sample

DISTINCT = 8
"""How many different values each kind offers, for unique columns."""
MAX_LENGTH = 2000

_TEXTS = ("x@example.com", "https://example.com/x", "X", "1", "+15555550100", "{}", "")
_OTHERS = (
    *("1", "x", "", "(1,1)", "((0,0),(1,1))", "((0,0),(1,1),(1,0))", "<(0,0),1>", "{1,1,1}", "0/1", "<x/>", "x=>1"),
    *("192.0.2.1", "192.0.2.2", "2001:db8::1", "08:00:2b:01:02:03", "POINT(0 0)", "$", "1:1:", "[1]", "pg_class"),
)


class Fillers:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._types: dict[int, Type] = {}
        self._now = datetime.now(UTC).replace(microsecond=0)

    def type(self, oid: int) -> Type:
        if oid not in self._types:
            self._types[oid] = read_type(self._conn, oid)
        return self._types[oid]

    def values(self, oid: int, hints: Sequence[str], *, key: bool = False, spread: int = DISTINCT) -> list[str]:
        """`hints` are the literals around the column. A `key` starts far from the numbers that seed rows use."""
        return list(dict.fromkeys(self._values(self.type(oid), hints, key, spread)))

    def _values(self, kind: Type, hints: Sequence[str], key: bool, spread: int) -> Iterator[str]:
        sizes = [int(near) for hint in hints for near in neighbours(hint) if 0 < int(near) <= MAX_LENGTH]
        inner = self.values(kind.inner, hints) if kind.inner and kind.category in "AR" else []
        match kind.category:
            case "E":
                yield from kind.labels or self.values(kind.inner or 0, hints)
            case "B":
                yield from ("false", "true")
            case "N":
                yield from (str(30001 + n) for n in range(spread if key else 0))
                yield from ("1", "0", *(near for hint in hints for near in neighbours(hint) or [hint]))
                bounds = sorted(Decimal(hint) for hint in hints if re.fullmatch(r"-?\d+(\.\d+)?", hint))
                yield from (str((low + high) / 2) for low, high in pairwise(bounds))
                yield from ("2", "-1", "100", "0.5", "0.01", *map(str, range(3, spread)), "1000000")
            case "S":
                yield from _texts(hints, sizes, spread)
            case "D":
                yield from self._times(hints, spread)
            case "T":
                yield from ("1 hour", *hints, "0", "1 second", "1 minute", "1 day", "30 days")
            case "A":
                quoted = [json.dumps(value, ensure_ascii=False) for value in inner]
                yield from ("{}", *(f"{{{value}}}" for value in quoted[:20]), *hints)
                yield from ("{" + ",".join((quoted * size)[:size]) + "}" for size in sizes if size < 100)
            case "R":
                for low, high in islice(permutations(inner[:6], 2), 20):
                    yield f'{{["{low}","{high}")}}' if "multi" in kind.name else f'["{low}","{high}")'
                yield from (*hints, "empty", "(,)", "{}")
            case "C":
                yield "(" + "," * (kind.fields - 1) + ")"
            case _ if kind.name == "uuid":
                yield from (*(f"00000000-0000-4000-8000-{n + 1:012}" for n in range(spread)), *hints)
            case _ if kind.name in ("json", "jsonb"):
                yield from _documents(hints)
            case _ if kind.name == "bytea":
                yield from (letter * size for size in (1, *sizes) for letter in "abcd")
            case _:
                yield from (*hints, *_OTHERS)

    def _times(self, hints: Sequence[str], spread: int) -> Iterator[str]:
        steps = [timedelta(0), timedelta(days=1), timedelta(days=-1), timedelta(minutes=1), timedelta(hours=-1)]
        yield from (str(self._now + step) for step in steps)
        for hint in hints:
            if re.match(r"\d{4}-\d\d-\d\d", hint):
                day = datetime.fromisoformat(hint[:10])
                yield from (hint, *(str(day + timedelta(days=n)) for n in (1, -1) if 1 < day.year < 9999))
            elif ":" in hint:
                yield hint
        yield from (str(self._now + timedelta(days=days)) for days in (400, -400, -10000, *range(2, spread - 4)))
        yield from (f"{self._now:%Y-%m}-01", "2000-01-03")


def _texts(hints: Sequence[str], sizes: Sequence[int], spread: int) -> Iterator[str]:
    yield "a"
    yield from hints
    for pattern in hints:
        for stretch in (1, *sizes[:6]):
            if re.search(r"[%_]", pattern):
                yield from (like_sample(pattern, letter * stretch) for letter in ("abcd" if "%" in pattern else "a"))
            if re.search(r"[\\^$*+?[{|]", pattern):
                for form in dict.fromkeys((pattern, pattern.replace("%", ".*"))):
                    yield from filter(None, (regex_sample(form, choice, stretch) for choice in range(DISTINCT)))
    yield from (letter * size for letter in "aAb1c" for size in sizes)
    yield from "bcdefgh"
    yield from (*_TEXTS, *(f"a{n}" for n in range(spread - DISTINCT)))


def _documents(hints: Sequence[str]) -> Iterator[str]:
    yield from ("{}", '{"a": 1}', "[]", "[1]", *(hint for hint in hints if hint[:1] in ("{", "[")))
    samples: tuple[object, ...] = ("a", 1, True, [], {})
    yield from (json.dumps(dict.fromkeys(hints, value)) for value in samples if hints)
    yield from (json.dumps({name: value}) for name, value in permutations(hints[:12], 2))
    yield from ('"a"', "1", "true", "null")
