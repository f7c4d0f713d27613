"""What every layer shares: the calendar, panel, distribution, forecast, specification and errors."""
