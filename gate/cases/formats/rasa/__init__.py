"""Reads Rasa's end-to-end test files."""
