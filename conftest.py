"""Turns the suite in this folder into one test for each lifecycle and phase: `pytest specs`."""

pytest_plugins = ["statefence.pytest_plugin"]
