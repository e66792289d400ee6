"""One adapter a protocol, each one method wide."""
