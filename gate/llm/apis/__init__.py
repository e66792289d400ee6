"""The model APIs that the proxy understands, one module each. `table.py` lists them."""
