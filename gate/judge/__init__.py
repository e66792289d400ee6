"""The model that scores a conversation against a rubric."""
