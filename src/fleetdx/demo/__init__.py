"""A simulated fleet, run through the real server."""
