"""The steps from a file as people save it to a tidy table. `data.read` puts them together."""
