"""From confirmed cases to the next model: the training set, the gate, releases and the model cache."""
