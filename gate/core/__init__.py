"""Data types, errors and masking. This package imports no other part of gate."""
