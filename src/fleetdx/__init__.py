"""A streaming fault diagnoser for fleets."""
