"""The `alerts` command."""

from statefence.live.alerts import alert_rules
from statefence.suite.errors import CannotRun
from statefence.suite.load import Suite
from statefence.suite.spec import duration


def alerts(suite: Suite, *, down: str, stale: str) -> str:
    for option, value in (("--down", down), ("--stale", stale)):
        try:
            duration(value)
        except ValueError as error:
            raise CannotRun(f"{option}: {error}") from None
    return alert_rules(suite, down=down, stale=stale)
