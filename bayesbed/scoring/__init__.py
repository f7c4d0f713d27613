"""Scores for forecasts. Every function takes the observation first, and lower is better."""
