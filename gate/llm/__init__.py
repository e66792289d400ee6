"""Model calls: retries, structured replies, usage and prices."""
