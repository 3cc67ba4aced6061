"""Raw feeds: signals become looks and cases, and work orders become outcomes."""
