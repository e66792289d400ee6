"""A small support agent: `support` needs no model, and `assistant` uses one."""
