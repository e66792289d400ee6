"""The listeners that report a run to the terminal, GitHub and Langfuse."""
