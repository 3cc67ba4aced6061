"""A model as plain data, with the options that it was trained under and diagnoses by."""
