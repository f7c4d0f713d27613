"""What every layer shares: the calendar, panel, distribution, specification, notices and errors."""
