"""Measurements that are too slow, or too much at the mercy of the machine, to be tests."""
