"""The `http` driver: a request to the application, with parameters in its path, headers and JSON body."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import quote

from statefence.steps.drivers.outcome import Outcome, Refusals
from statefence.steps.drivers.parameters import Parameters, Signature
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.event import Event

_FIELD = re.compile(r"\{(\w+)\}")
_REFUSED = Outcome("refused")


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes | None


@dataclass
class _StatementFailed(Exception):
    sqlstate: str


class HttpDriver:
    def __init__(self, event: Event, signature: Signature, refusals: Refusals, place: Place) -> None:
        self._event, self._refusals, self._place = event, refusals, place
        self._method, _, self._path = (event.http or "").partition(" ")
        self._used = {*_names(self._path), *_names(event.headers)}
        signature.check([*sorted(self._used), *_names(event.body)], place)

    def request(self, parameters: Parameters) -> HttpRequest:
        def need(name: str) -> Any:
            return parameters.need(name, self._place)

        body = _filled(self._event.body, need)
        if body is None and self._method != "GET":
            body = {name: value for name, value in parameters.items() if name not in self._used}
        headers = {} if body is None else {"content-type": "application/json"}
        for header, text in self._event.headers.items():
            headers[header.lower()] = _FIELD.sub(lambda field: _text(need(field[1])), text)
        path = _FIELD.sub(lambda field: quote(_text(need(field[1])), safe=""), self._path)
        return HttpRequest(
            self._method, path, headers, None if body is None else json.dumps(body, default=_text).encode()
        )

    def replied(self, status: int, text: str) -> Outcome:
        if self._refusals.has_status(status):
            return Outcome("refused", detail=f"HTTP {status}")
        if not 200 <= status < 300:
            return Outcome("error", detail=f"HTTP {status} {' '.join(text.split()):.200}")
        rows = self._rows(text) if self._event.grants or self._event.picks else None
        if self._event.picks and self._event.grants and not rows:
            return _REFUSED
        return Outcome("ok", rows if isinstance(rows, list) else [] if rows is None else [rows])

    def explained(self, outcome: Outcome, sqlstate: str) -> Outcome:
        """A server error is known by the SQLSTATE of the request's last statement, where that one failed."""
        if not (sqlstate and outcome.status == "error" and outcome.detail.startswith("HTTP 5")):
            return outcome
        return self._refusals.outcome(_StatementFailed(sqlstate), outcome.detail)

    def _rows(self, text: str) -> Any:
        try:
            value = json.loads(text)
        except ValueError:
            return None
        for key in self._event.reply.split(".") if self._event.reply else ():
            if isinstance(value, dict) and value and key not in value:
                raise SuiteError(self._place, unknown("key of the reply", key, value))
            value = value.get(key) if isinstance(value, dict) else None
        return value


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return json.dumps(value) if value is None or isinstance(value, bool | list | dict) else str(value)


def _names(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from _FIELD.findall(template)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _names(item)


def _filled(template: Any, need: Callable[[str], Any]) -> Any:
    """A string that is one `{name}` becomes the value itself, with its type."""
    if isinstance(template, dict):
        return None if template == {"null": True} else {key: _filled(item, need) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, need) for item in template]
    if not isinstance(template, str):
        return template
    whole = _FIELD.fullmatch(template)
    return need(whole[1]) if whole else _FIELD.sub(lambda field: _text(need(field[1])), template)
