"""The proxy that stands between users' code and PostgreSQL during races."""
