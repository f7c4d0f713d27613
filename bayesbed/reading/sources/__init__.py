"""From files, data frames and databases to a table with a header."""
