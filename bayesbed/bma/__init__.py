"""Bayesian model averaging: from the members' forecasts to one. It sees their record, and never a member."""
