"""Settings, specs, invariants, waivers and findings, as validated, frozen data."""
