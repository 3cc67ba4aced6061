"""The work that goes to people: the queue, audits, briefs and the webhook."""
