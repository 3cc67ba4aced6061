"""The real loop on a throwaway ledger and a history's own clock."""
