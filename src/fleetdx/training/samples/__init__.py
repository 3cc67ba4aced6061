"""Confirmed cases as the learners take them, and what can be counted from them."""
