"""What diagnoses cost against confirmed outcomes."""
