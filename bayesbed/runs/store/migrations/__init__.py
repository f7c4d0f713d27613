"""Pure steps from each released format to the next."""
