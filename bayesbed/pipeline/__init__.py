"""The steps from data to a forecast: prepare, fit, update, backtest."""
