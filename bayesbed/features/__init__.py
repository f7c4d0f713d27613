"""What members see: summaries of the past, and windows cut from it."""
