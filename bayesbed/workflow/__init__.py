"""Fit, forecast and backtest: one pipeline for every specification, and the run that it saves."""
