"""The ways to trigger an event: SQL, a Python call, an HTTP request."""
