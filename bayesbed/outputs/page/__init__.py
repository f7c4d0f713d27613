"""The page for the bed meeting."""
