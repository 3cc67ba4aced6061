"""What the diagnoses cost: confirmations, running totals, estimates and the names of faults."""
