"""The fleet file, and the telemetry, codes, orders and list of assets that it names."""
