"""What a planner asks of a forecast."""
