"""The method: readings answer events, tables weigh them, and a verdict follows with its why. No I/O."""
