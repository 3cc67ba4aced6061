"""Help for the person who takes a case: similar cases, and the next check."""
