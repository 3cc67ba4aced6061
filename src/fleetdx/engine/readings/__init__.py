"""From cases as they were sent to the answers that tables ask for."""
