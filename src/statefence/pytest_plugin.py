"""Turns a suite into pytest items."""
