"""Writing cases: init, new, suggest, record, import, export."""
