"""Reads what TLC printed under `-tool`. Its message numbers stay the same between releases, unlike its wording."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

_MESSAGE = re.compile(r"@!@!@STARTMSG (-?\d+):(\d+) @!@!@\n(.*?)@!@!@ENDMSG \1 ", re.DOTALL)
_MARK = re.compile(r"@!@!@(?:START|END)MSG \S+ @!@!@\n?")
_PARSER_CHATTER = re.compile(r"^(@!@!@|Parsing file|Semantic processing|Linting of|Starting SANY|Picked up ).*", re.M)
_COUNTS = re.compile(r"([\d,]+) distinct states? (?:found|generated)")
_ACTION_COUNT = re.compile(r"<(\S+?)(?:\(.*\))? line \d+,.* of module \S+?(?: \((\d+) \d+ \d+ \d+\))?>: \d+:(\d+)")
_ERROR, _BUG, _WARNING = 1, 2, 3


class Code(IntEnum):
    GENERAL = 1000
    OUT_OF_MEMORY = 1001
    TOO_MANY_INITIAL_STATES = 1002
    OUT_OF_MEMORY_IN_LIVENESS = 1003
    STACK_OVERFLOW = 1005
    ASSUMPTION_FALSE = 2104
    INVARIANT_AT_START = 2107
    PROPERTY_AT_START = 2108
    INVARIANT = 2110
    ACTION_PROPERTY = 2112
    DEADLOCK = 2114
    TEMPORAL_PROPERTY = 2116
    BEHAVIOUR_FOLLOWS = 2121
    BACK_TO_STATE = 2122
    FINISHED = 2186
    INITIAL_STATES = 2190
    SUCCESS = 2193
    DEPTH = 2194
    STATISTICS = 2199
    PROGRESS = 2200
    STATE = 2217
    STUTTERING = 2218
    PARSER_ENDED = 2219
    VERSION = 2262
    GARBAGE_COLLECTOR = 2401
    ACTION_COVERAGE = 2772
    PARSING_FAILED = 3002


class Message(NamedTuple):
    code: int
    severity: int
    text: str


@dataclass(frozen=True)
class Output:
    text: str
    status: int | None
    stopped: Literal["time", "output"] | None = None
    """The limit at which we ended it."""
    seconds: float = 0.0

    @cached_property
    def messages(self) -> list[Message]:
        """An error may quote another message, which is then part of its text."""
        found = _MESSAGE.findall(self.text)
        return [Message(int(code), int(severity), _MARK.sub("", text).strip()) for code, severity, text in found]

    def texts(self, *codes: int) -> list[str]:
        return [message.text for message in self.messages if message.code in codes]

    @property
    def errors(self) -> list[Message]:
        return [m for m in self.messages if m.severity in (_ERROR, _BUG) and m.code != Code.BEHAVIOUR_FOLLOWS]

    @property
    def warnings(self) -> list[str]:
        return [m.text for m in self.messages if m.severity == _WARNING and m.code != Code.GARBAGE_COLLECTOR]

    @property
    def completed(self) -> bool:
        """TLC searched every state, found no error, and said both."""
        said = self.texts(Code.SUCCESS) and self.texts(Code.FINISHED)
        return bool(said) and self.status == 0 and not self.errors and not self.stopped

    @property
    def out_of_memory(self) -> bool:
        codes = (Code.OUT_OF_MEMORY, Code.TOO_MANY_INITIAL_STATES, Code.OUT_OF_MEMORY_IN_LIVENESS)
        return bool(self.texts(*codes)) or "java.lang.OutOfMemoryError" in self.text

    @property
    def version(self) -> str:
        found = re.search(r"Version (\S+)", "".join(self.texts(Code.VERSION)))
        return found[1] if found else ""

    @property
    def states(self) -> int:
        counts = _COUNTS.findall("\n".join(self.texts(Code.INITIAL_STATES, Code.PROGRESS, Code.STATISTICS)))
        return int(counts[-1].replace(",", "")) if counts else 0

    @property
    def depth(self) -> int:
        depths = re.findall(r"(?:search is |Progress\()(\d+)", "\n".join(self.texts(Code.PROGRESS, Code.DEPTH)))
        return int(depths[-1]) if depths else len(self.texts(Code.STATE))

    @property
    def never_enabled(self) -> list[str]:
        """Actions that made no step. One without a name of its own is known by its line."""
        steps: Counter[str] = Counter()
        for name, line, count in _ACTION_COUNT.findall("\n".join(self.texts(Code.ACTION_COVERAGE))):
            steps[f"{name} (line {line})" if line else name] += int(count)
        enabled = {key.partition(" ")[0] for key, count in steps.items() if count}
        return [key for key, count in steps.items() if not count and key not in enabled]

    @property
    def before_search(self) -> str:
        """What the parser said, or Java if TLC never started. Neither uses numbered messages."""
        head = self.text.partition(f"@!@!@STARTMSG {Code.PARSER_ENDED}")[0].rpartition("Starting SANY...")[2]
        return re.sub(r"\n\s*\n", "\n", _PARSER_CHATTER.sub("", head)).strip()
