"""The beds that will be open."""
