"""The one door to models: retries, structured replies, usage, prices."""
