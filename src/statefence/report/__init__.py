"""Consumers of engine events."""
