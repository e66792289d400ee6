"""Thin commands. They build the clients, read the environment and import heavy libraries late."""
