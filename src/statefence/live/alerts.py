"""Prometheus alert rules for the series that `metrics` exports."""

from collections.abc import Iterator, Mapping

from statefence.live.rules import suite_rules
from statefence.suite.load import Suite
from statefence.suite.spec import duration


def alert_rules(suite: Suite, *, down: str, stale: str) -> str:
    lines = ["groups:", "  - name: statefence", "    rules:"]
    for rule in suite_rules(suite):
        lines += _alert(
            "StatefenceInvariantViolated",
            f"statefence_invariant_violations{{invariant={_quoted(rule.name)}}} > 0",
            rule.delay,
            {"severity": rule.severity, "invariant": rule.name, "lifecycle": rule.lifecycle},
            summary=_inert(rule.description),
            description=f'Rows that break it: {{{{ $value | printf "%.0f" }}}}. See {_inert(str(rule.place))}.',
        )
    age = "time() - statefence_invariant_last_success_timestamp_seconds"
    watchers = {
        "StatefenceCheckDown": (
            "statefence_invariant_up == 0",
            down,
            "The rule {{ $labels.invariant }} cannot be checked. The exporter's standard error says why.",
        ),
        "StatefenceLifecycleDown": (
            "statefence_lifecycle_up == 0",
            down,
            "The rows of {{ $labels.lifecycle }} cannot be counted. The exporter's standard error says why.",
        ),
        "StatefenceCheckStale": (
            f"({age} > {duration(stale).total_seconds():.0f}) unless (statefence_invariant_up == 0)",
            "0s",
            f"The rule {{{{ $labels.invariant }}}} has not been checked for {stale}.",
        ),
        "StatefenceMetricsAbsent": ("absent(statefence_invariant_up)", down, "No metrics of statefence arrive."),
    }
    for name, (condition, delay, summary) in watchers.items():
        lines += _alert(name, condition, delay, {"severity": "warning"}, summary=summary)
    return "\n".join(lines) + "\n"


def _alert(name: str, condition: str, delay: str, labels: Mapping[str, str], **annotations: str) -> Iterator[str]:
    yield f"      - alert: {name}"
    yield f"        expr: {_scalar(condition)}"
    yield f"        for: {delay}"
    yield "        labels:"
    yield from (f"          {key}: {_quoted(_inert(value))}" for key, value in labels.items())
    yield "        annotations:"
    yield from (f"          {key}: {_scalar(value)}" for key, value in annotations.items())


def _inert(text: str) -> str:
    """Prometheus expands labels and annotations as Go templates."""
    return text.replace("{{", '{{ "{{" }}')


def _scalar(text: str) -> str:
    return "'" + text.replace("'", "''") + "'" if text.isprintable() else _quoted(text)


def _quoted(text: str) -> str:
    """A string as both YAML and PromQL read it."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped) + '"'
