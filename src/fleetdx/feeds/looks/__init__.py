"""An asset's signals cut into looks, and its past summarised for a model. No I/O."""
