"""Plays a trial: scripted or simulated user, tool mocks, limits."""
