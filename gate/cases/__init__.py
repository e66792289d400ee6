"""Finds case files, and reads each format into the same Case."""
