"""From confirmed cases to a model."""
