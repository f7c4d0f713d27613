"""Hyperparameter search: many trials in one compiled program."""
