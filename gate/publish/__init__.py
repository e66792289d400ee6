"""GitHub and Langfuse."""
