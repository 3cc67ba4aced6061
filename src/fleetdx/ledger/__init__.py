"""The SQL store of cases, diagnoses, outcomes, escalations and models."""
