"""Settings, the wiring of a service from them, and the chores that run beside its messages."""
