"""The version of gate. It is here, and not in gate/__init__.py, so that every layer can import it."""

__version__ = "0.1.0"
