"""Statistical models, as baselines and as members of the average."""
