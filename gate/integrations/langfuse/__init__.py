"""Sends runs to Langfuse, and reads conversations back."""
