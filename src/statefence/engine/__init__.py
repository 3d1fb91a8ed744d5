"""Runs phases and yields typed events. It prints nothing."""
