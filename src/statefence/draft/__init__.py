"""Drafts a suite from an existing database, says what a draft lacks, and learns edges from a team's own tests."""
