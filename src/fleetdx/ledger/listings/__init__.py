"""Finding and listing cases and assets, for people to read."""
