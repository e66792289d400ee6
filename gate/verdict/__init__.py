"""Pure: which trials to play next, what changed, what blocks."""
