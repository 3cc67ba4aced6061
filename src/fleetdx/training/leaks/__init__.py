"""Columns that would give the answer away in training, and be of no use when a case comes."""
