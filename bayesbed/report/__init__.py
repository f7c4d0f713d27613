"""Plots, exports and the HTML page, made from results only."""
