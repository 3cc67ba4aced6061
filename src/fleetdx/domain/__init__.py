"""What every other package speaks of: messages, names, batches, costs, errors and limits."""
