"""Lists of stays become counts of patients. Only counts leave this package."""
