"""Reads a user's files into models, and turns each mistake into an error that points at its line."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os.path import relpath
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from statefence.suite.errors import Place, SuiteError, unknown

MAX_TOML_BYTES = 1 << 20

_KEY_PART = re.compile(r'"([^"]*)"|\'([^\']*)\'|([\w-]+)')
_HEADER = re.compile(r"\s*(\[\[?)([^\[\]=]+)\]\]?\s*(#.*)?$")
_ASSIGNMENT = re.compile(r"\s*([\w\s.\"'-]+?)\s*=")

Key = tuple[str | int, ...]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]
"""A list of names. One name may stand alone."""


class Model(BaseModel):
    """A frozen TOML table that refuses keys which it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys:
                    raise mistake(unknown("key", key, keys), key)
        return data


M = TypeVar("M", bound=BaseModel)


def mistake(problem: str, *key: str | int) -> PydanticCustomError:
    """The error for a validator to raise about `key`, below the table that it validates."""
    return PydanticCustomError("mistake", "{problem}", {"problem": problem, "key": key})


def read_text(path: Path, root: Path, *, limit: int | None = None) -> str:
    """The text of a UTF-8 file, without its byte-order mark and with Unix line ends."""
    name = relpath(path, root)
    try:
        if limit is not None and path.stat().st_size > limit:
            raise SuiteError(Place(name), f"The file is larger than the limit of {limit:,} bytes. Split it.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SuiteError(Place(name, line), "The file is not UTF-8. Save it with the encoding UTF-8.") from None
    except OSError as error:
        raise SuiteError(Place(name), f"Cannot read the file: {error.strerror}.") from None
    if "\0" in text:
        raise SuiteError(Place(name), "The file holds NUL bytes, as UTF-16 does. Save it with the encoding UTF-8.")
    return text


@dataclass(frozen=True)
class TomlFile:
    """A TOML file that can say on which line a key stands."""

    name: str
    text: str

    @classmethod
    def read(cls, path: Path, root: Path) -> Self:
        return cls(relpath(path, root), read_text(path, root, limit=MAX_TOML_BYTES))

    @cached_property
    def data(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"at line (\d+)", str(error))
            place = Place(self.name, int(line[1]) if line else self.text.count("\n") + 1)
            odd = re.search("[\u00a0\u2018\u2019\u201c\u201d]", self.text.split("\n")[(place.line or 1) - 1])
            cause = f" The line holds a {unicodedata.name(odd[0]).lower()}; type a plain one." if odd else ""
            raise SuiteError(place, f"This is not valid TOML: {error}.{cause}") from None
        except (RecursionError, ValueError):
            raise SuiteError(Place(self.name), "A value is too long or nests too deeply. Simplify it.") from None

    def parse(self, model: type[M], *under: str) -> M:
        """Validates the file, or the table at the key `under`."""
        data: Any = self.data
        for part in under:
            data = data[part]
        try:
            return model.model_validate(data)
        except ValidationError as error:
            key, problem = _explain(error.errors()[0])
            raise self.error(problem, *under, *key) from None

    def place(self, *key: str | int) -> Place:
        """Where `key` stands, or else the nearest table that holds it."""
        lines = (self._lines.get(key[:length]) for length in range(len(key), 0, -1))
        return Place(self.name, next(filter(None, lines), None), ".".join(p for p in key if p and isinstance(p, str)))

    def error(self, problem: str, *key: str | int) -> SuiteError:
        return SuiteError(self.place(*key), problem)

    @cached_property
    def _lines(self) -> dict[Key, int]:
        lines: dict[Key, int] = {}
        for number, key in self._keys():
            for length in range(1, len(key) + 1):
                lines.setdefault(key[:length], number)
        return lines

    def _keys(self) -> Iterator[tuple[int, Key]]:
        table: Key = ()
        counts: dict[Key, int] = {}
        in_string = False
        for number, line in enumerate(self.text.split("\n"), 1):
            if not in_string and (header := _HEADER.match(line)):
                table = _split(header[2])
                if header[1] == "[[":
                    counts[table] = counts.get(table, -1) + 1
                    table = (*table, counts[table])
                yield number, table
            elif not in_string and (assignment := _ASSIGNMENT.match(line)):
                yield number, (*table, *_split(assignment[1]))
            in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1


def one_of(kind: str, literal: Any) -> BeforeValidator:
    """Validates a `Literal`, offering the nearest of its values."""

    def check(value: Any) -> Any:
        if value not in get_args(literal):
            raise mistake(unknown(kind, str(value), get_args(literal)))
        return value

    return BeforeValidator(check)


def _split(dotted: str) -> Key:
    return tuple("".join(groups) for groups in _KEY_PART.findall(dotted))


def _explain(error: ErrorDetails) -> tuple[Key, str]:
    key = error["loc"]
    if error["type"] == "mistake":
        return (*key, *error["ctx"]["key"]), error["ctx"]["problem"]
    if error["type"] == "missing":
        return key[:-1], f"The key '{key[-1]}' is missing. Add it."
    expected = re.sub(r"a valid dictionary.*", "a table", error["msg"]).replace("a valid tuple", "a list")
    return key, f"{expected.replace('Input', 'The value')}, not {error['input']!r:.80}."
