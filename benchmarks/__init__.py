"""Measurements of fleetdx, alone and beside its peers. `python -m benchmarks` lists them."""
