"""The six trained networks: their windows, their layers and their search."""
