"""The one place that guesses. Each step fills in part of the description and gives its reason, or asks."""
