"""Checks that send no event: the graph, the source and the schema."""
