"""Drafts a fleet file from the exports: their headers, their values, and the ids that they share."""
