"""HTTP sessions, event streams, retries, and what an error status means for a trial."""
