"""Simulated wards and patients, for pretraining, fitting and the examples."""
