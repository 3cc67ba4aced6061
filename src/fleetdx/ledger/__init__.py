"""The SQL store of cases, diagnoses, outcomes, escalations and models."""

from fleetdx.ledger.sql.database import Ledger

__all__ = ["Ledger"]
