"""Reads the GitHub event, and reports a run as outputs, annotations and a comment."""
