"""Users' files: histories, table text, costs and models."""
