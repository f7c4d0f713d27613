"""NUTS for any of our PyMC models: one driver, one way to judge convergence, and one policy for trying again."""
