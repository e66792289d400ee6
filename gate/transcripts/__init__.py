"""Reads model messages and Rasa trackers into transcripts."""
