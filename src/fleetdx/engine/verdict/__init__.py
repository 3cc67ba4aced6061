"""From probabilities to what is done: repair, `ok`, or a person."""
