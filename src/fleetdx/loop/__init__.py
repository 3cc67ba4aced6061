"""The pipeline, and the feedback that turns outcomes into the next model."""
