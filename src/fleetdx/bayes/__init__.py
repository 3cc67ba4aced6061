"""The method: events, tables, weighing, subtraction, the why and the verdict. No I/O."""
