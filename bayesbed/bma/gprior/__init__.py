"""The regression with Zellner's g-prior, on anybody's arrays."""
