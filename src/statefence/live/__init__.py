"""What is asked of live databases, which are only ever read, and the migration that enforces the specs."""
