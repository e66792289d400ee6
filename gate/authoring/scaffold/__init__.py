"""Writes starting files: `gate init`, `gate new` and `gate schema`."""
