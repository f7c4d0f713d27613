"""Newer data becomes an entry in a run's ledger."""
