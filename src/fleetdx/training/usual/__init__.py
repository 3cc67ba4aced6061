"""Learning what is usual: the conditions, how numbers follow them, and how far they stray."""
