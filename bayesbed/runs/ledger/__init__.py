"""A run's data and forecasts, as a list of changes."""
