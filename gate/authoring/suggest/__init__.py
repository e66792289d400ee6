"""Asks a model for a fix or for new cases: `gate suggest`."""
