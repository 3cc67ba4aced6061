"""Each way of turning confirmed cases into rows."""
