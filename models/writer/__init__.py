"""A pipeline and its transaction-aware writers. Start with contract.py, then pipeline.py."""
