"""Servers, scratch databases, the catalog, probe rows and the change log."""
