"""The models that are averaged: one protocol, and one file or folder to a kind."""
