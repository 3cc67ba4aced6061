"""What the ledger holds of a raw feed: assets, their looks and troubles, and work orders."""
