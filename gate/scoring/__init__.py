"""Checks and the judge: a transcript in, results with reasons out."""
