"""Drives a run, and keeps its journal on disk."""
