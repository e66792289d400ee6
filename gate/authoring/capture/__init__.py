"""Turns real conversations into cases: `gate record` and `gate import`."""
