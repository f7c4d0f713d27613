"""What one cell or column says: a date, a time, a number or the name of a site."""
