"""Classical models of one series."""
