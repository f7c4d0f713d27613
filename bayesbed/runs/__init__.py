"""A fitted run: making it, updating it and issuing its forecasts."""
