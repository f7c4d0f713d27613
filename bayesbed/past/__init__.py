"""What was known about each site at each moment, which is all that members and combiners may see."""
