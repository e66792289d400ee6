"""Writes cases and results in other tools' formats: `gate export`."""
