"""Stops a pull request from making a conversational agent worse."""

__version__ = "0.1.0"
