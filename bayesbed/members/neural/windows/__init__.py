"""The past of one site at one origin, scaled for a network or a regression."""
