"""Anybody's forecasts as members: from a file or a data frame, or from a model that sees the whole panel."""
