"""Rows and their weights: the formula, on flat tables and on trees."""
