"""From the tables' weights to a probability for each fault, where several may be present."""
