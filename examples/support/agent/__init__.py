"""A small support agent that needs no model."""
