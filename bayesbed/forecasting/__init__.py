"""From a panel to fitted states, and from those to a forecast."""
