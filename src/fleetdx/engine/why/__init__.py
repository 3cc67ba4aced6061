"""The readings that moved a probability."""
