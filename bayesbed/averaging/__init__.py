"""Bayesian model averaging with Zellner's g-prior. It sees arrays of forecasts, never a network."""
