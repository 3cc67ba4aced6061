"""The tables, and how each kind of database is reached and written to."""
