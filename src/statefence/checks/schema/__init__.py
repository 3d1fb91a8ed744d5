"""The `schema` phase: whether the database itself keeps what a spec says, judged by what it does to probe rows."""

from statefence.checks.schema.lifecycle import check_schema
from statefence.checks.schema.unspecified import check_unspecified

__all__ = ["check_schema", "check_unspecified"]
