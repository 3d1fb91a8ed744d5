"""Finds out whether the status columns in a PostgreSQL database behave as their owners believe."""
