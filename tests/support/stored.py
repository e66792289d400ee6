"""Compares what a release stored with what gate reads from it now."""


def holds(now, stored):
    """Whether all that was stored is still there. New fields may stand beside it."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored
