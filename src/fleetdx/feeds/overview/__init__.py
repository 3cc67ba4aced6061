"""A feed as people see it: one asset over time, and the whole fleet at a glance."""
