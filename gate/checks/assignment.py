"""Gives each expected call a call of its own, so that one call never meets two expectations."""

from collections.abc import Sequence


def assign(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """`options` lists, for each expectation, the calls that would meet it. Returns the call of each one that is met.

    This is bipartite matching by augmenting paths, so a loose expectation cannot take the only call of a stricter one.
    """
    taken: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for call in sorted(options[wanted], key=taken.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in taken or place(taken[call], tried):
                    taken[call] = wanted
                    return True
        return False

    for wanted in range(len(options)):
        place(wanted, set())
    return {wanted: call for call, wanted in taken.items()}
