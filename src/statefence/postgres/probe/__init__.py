"""Finds out what a table accepts, by writing rows to it in a transaction that is rolled back."""
