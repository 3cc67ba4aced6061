"""Every table of the ledger, a file for each subject. Together they fill `metadata`."""

from fleetdx.ledger.schema import cases, fault_names, feeds, money, operation, recovery, training
from fleetdx.ledger.schema.base import metadata

__all__ = ["cases", "fault_names", "feeds", "metadata", "money", "operation", "recovery", "training"]
