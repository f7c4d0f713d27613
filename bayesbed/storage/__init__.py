"""The run on disk: its ledger, its format and the upgrade from earlier ones."""
