"""Evaluations and models as sentences and as HTML."""
