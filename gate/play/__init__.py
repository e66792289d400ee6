"""Plays one trial, with a scripted or a simulated user."""
