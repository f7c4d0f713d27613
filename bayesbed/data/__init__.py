"""Read, check, window and simulate occupancy data."""
