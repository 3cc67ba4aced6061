"""What a work order's text means: a fault, routine work, or nothing found."""
