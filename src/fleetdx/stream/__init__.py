"""The Kafka worker."""
