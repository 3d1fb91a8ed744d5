"""The ways in which `mutate` weakens a system, and what would make a suite notice each."""
