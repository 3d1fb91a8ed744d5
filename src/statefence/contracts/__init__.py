"""Contracts as Hypothesis machines, which users point at code of their own."""

from statefence.contracts.writer import RunContext, WriterContract

__all__ = ["RunContext", "WriterContract"]
