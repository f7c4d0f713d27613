"""A forecast and what is read from it: quantiles, risks, a hub's table and a figure."""
