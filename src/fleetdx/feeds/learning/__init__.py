"""Learning from assets' pasts: which summaries to use, the model on them, and when to act."""
