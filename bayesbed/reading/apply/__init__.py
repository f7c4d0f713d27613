"""Reading by a description. Nothing here guesses: what the description does not settle is refused."""
