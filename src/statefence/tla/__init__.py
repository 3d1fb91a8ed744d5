"""Checks TLA+ models with TLC, and makes their behaviours drive the real code."""
