"""Decides which trials to play next, what changed and what blocks. It does no input or output."""
