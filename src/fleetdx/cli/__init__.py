"""The `fleetdx` command."""
