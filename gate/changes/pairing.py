"""Pairs each case of the pull request with the one that it was in the base commit."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from gate.core.case import Case


@dataclass(frozen=True, slots=True)
class Pairing:
    before: dict[str, Case]  # by the id in the pull request; a case that is not here is new
    edited: frozenset[str]
    gone: list[Case]


def pair(base: Sequence[Case], head: Sequence[Case]) -> Pairing:
    """Match cases by content first and by name second, so that a moved or renamed case is still the same case.

    But a case that keeps its name, and is edited to equal one that is deleted, stays itself.
    """
    if base is head:
        return Pairing({case.id: case for case in head}, frozenset(), [])
    prints = {id(case): case.fingerprint() for case in (*base, *head)}
    keys: tuple[Callable[[Case], Hashable], ...] = (
        lambda case: (case.id, prints[id(case)]),
        lambda case: (case.name, prints[id(case)]),
        lambda case: prints[id(case)],
        lambda case: case.id,
        lambda case: case.name,
        lambda case: (case.file, tuple(turn.user for turn in case.turns), case.script),
    )
    before: dict[str, Case] = {}
    left = list(base)
    for key in keys:
        waiting: defaultdict[Hashable, deque[Case]] = defaultdict(deque)
        for old in left:
            waiting[key(old)].append(old)
        for case in head:
            if case.id not in before and (same := waiting.get(key(case))):
                before[case.id] = same.popleft()
        taken = {old.id for old in before.values()}
        left = [old for old in left if old.id not in taken]
    _return_to_namesakes(head, before, left)
    edited = (case.id for case in head if case.id in before and prints[id(case)] != prints[id(before[case.id])])
    return Pairing(before, frozenset(edited), left)


def _return_to_namesakes(head: Sequence[Case], before: dict[str, Case], gone: list[Case]) -> None:
    """Undoes a match by content if the matched case's name has vanished, and the case's own name would count as gone.

    Where cases were only numbered anew, the matched name is still in use, and the match stands.
    """
    ids, names = {case.id for case in head}, {case.name for case in head}
    by_id, by_name = {old.id: at for at, old in enumerate(gone)}, {old.name: at for at, old in enumerate(gone)}
    for case in head:
        match = before.get(case.id)
        if match is None or match.name == case.name or match.id in ids:
            continue
        own = by_id.get(case.id, None if match.name in names else by_name.get(case.name))
        if own is not None and gone[own].name == case.name:
            before[case.id], gone[own] = gone[own], match
