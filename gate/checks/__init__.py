"""The checks that a case can make: one class each, listed in table.py."""
