"""From a file as people save it to a tidy table. `read` puts the steps together."""
