"""Lists the ways in which a pull request weakens its own cases and settings."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from gate.changes.edit_wording import EditWording
from gate.changes.pairing import Pairing
from gate.changes.selection import matches
from gate.config.loader import Config
from gate.config.yaml_tree import typed
from gate.core.case import Case, Rubric
from gate.core.check import Check
from gate.core.run import Weakening
from gate.core.text import one_line
from gate.core.trial import at_least


def weakened_cases(
    pairing: Pairing, head: Sequence[Case], base: Config, config: Config, mask: Callable[[str], str]
) -> list[tuple[Weakening, Case]]:
    """Each weakening with the base commit's version of the case."""
    listed = {case.file for case in head}
    found = []
    for old in pairing.gone:
        dropped = old.file not in listed and (config.folder / old.file).exists()
        weakening = Weakening(old.id, "dropped", "no longer under `cases`") if dropped else Weakening(old.id, "deleted")
        found.append((weakening, old))
    for new in head:
        if (old := pairing.before.get(new.id, new)) is new:
            continue
        if not new.enabled or (new.load and not old.load):
            found.append((Weakening(old.id, "switched off", "now a load case" if new.enabled else ""), old))
        elif ways := list(_loosened(old, new, base, config, EditWording(mask))):
            found.append((Weakening(old.id, "loosened", "; ".join(ways)), old))
    return [(weakening, old) for weakening, old in found if old.enabled]


def weakened_config(base: Config, config: Config, *, record_changed: bool, default_trials: int) -> list[Weakening]:
    """`default_trials` is what `limits.max_trials` comes to where it is not set."""
    old, new = base.settings, config.settings
    ways = [
        f"policy.{key} goes from {getattr(old.policy, key)} to {getattr(new.policy, key)}".replace("None", "none")
        for key in new.policy.looser_than(old.policy)
    ]
    allowed, allows = (settings.limits.max_trials or default_trials for settings in (old, new))
    if allows < allowed:
        ways.append(f"limits.max_trials goes from {allowed} to {allows}")
    ways += [f'`proxy.ignore` gains "{one_line(pattern, 80)}"' for pattern in _newly_ignored(base, config)]
    if old.history != new.history:
        ways.append("`history` changed")
    if _is_narrower(old.watch, new.watch):
        ways.append("`watch` is narrower")
    if _is_narrower(new.ignore, old.ignore):
        ways.append("`ignore` is wider")
    for key in ("judge", "simulator", "baseline"):
        was, now = typed(base.tree.get(key)), typed(config.tree.get(key))
        if was != now and (was is not None or key == "baseline" or getattr(base, key) is not None):
            ways.append(f"`{key}` changed")
    if old.load.in_run and old.load != new.load:
        ways.append("`load` changed")
    if old.baseline.file and (old.mocks, old.mock_all) != (new.mocks, new.mock_all):
        ways.append("`mocks` changed, so the recorded baseline no longer applies")
    if record_changed:
        ways.append(f"the recorded baseline {old.baseline.file} changed")
    return [Weakening(config.path.name, "loosened", way) for way in ways]


def weakened_hooks(pairing: Pairing, head: Sequence[Case], config: Config) -> list[Weakening]:
    """Hooks belong to every case, so a change to them is listed once."""
    kept = next((case for case in head if case.id in pairing.before), None)
    if kept is None:
        return []
    old, new = pairing.before[kept.id].hooks.functions, kept.hooks.functions
    ways = []
    for name in old | new:
        if name not in old or name not in new or old[name].reference != new[name].reference:
            ways.append(f"`hooks.{name}` changed")
        elif old[name] != new[name] and (file := new[name].file or old[name].file):
            ways.append(f"the hooks in {file.path} changed")
    return [Weakening(config.path.name, "loosened", way) for way in dict.fromkeys(ways)]


def _newly_ignored(base: Config, config: Config) -> list[str]:
    """The patterns that the agent or a target adds to `proxy.ignore`. Turning the proxy on with some adds them too."""
    pairs = [(base.targets.get(name, base.draft), target) for name, target in config.targets.items()]
    added: dict[str, None] = {}
    for pair in [(base.draft, config.draft), *pairs]:
        old, new = (agent.value.proxy.ignore if agent.value.proxy else [] for agent in pair)
        added |= dict.fromkeys(pattern for pattern in new if pattern not in old)
    return list(added)


def _loosened(old: Case, new: Case, base: Config, config: Config, wording: EditWording) -> Iterator[str]:
    if new.known_failure and not old.known_failure:
        yield f"marked as a known failure ({one_line(new.known_failure, 80)})"
    if old.critical and not new.critical:
        yield "no longer critical"
    if old.watch != new.watch:
        was = base.settings.watch if old.watch is None else old.watch
        if _is_narrower(was, config.settings.watch if new.watch is None else new.watch):
            yield "`watch` is narrower"
    default = base.settings.policy.case_threshold
    needed, needs = (default if case.threshold is None else case.threshold for case in (old, new))
    if needs < needed:
        yield f"its threshold goes from {needed:g} to {needs:g}"
    for turn, check in old.all_checks():
        now = _checks_at(turn, old, new)
        if (lost := check.lost_in([other for other in now if other.kind == check.kind])) is not None:
            yield wording.of_check(check, lost, old.checks if turn is None else old.turns[turn].checks, now)
    yield from _changed_files(old, new)
    sent, sends = (Counter(turn.user for turn in case.turns) for case in (old, new))
    for text in sent - sends:
        yield wording.of_text("the message", text, list(sent - sends), list(sends - sent))
    if old.script and old.script.strip() not in (new.script or ""):
        yield "its script changed"
    if (new.limits.max_turns or math.inf) < (old.limits.max_turns or math.inf):
        yield "it has fewer turns"
    for old_turn, new_turn in zip(old.turns, new.turns, strict=False):
        if old_turn.ordered and not new_turn.ordered and old_turn.user == new_turn.user:
            yield "the order of its checks no longer counts"
    yield from _loosened_rubric(old.rubric or Rubric(), new.rubric or Rubric(), needed, wording)


def _changed_files(old: Case, new: Case) -> Iterator[str]:
    """A file also changes if another takes its place, as when a module becomes a package of the same name."""
    was, now = ({file.digest: file.path for _, it in case.all_checks() for file in it.files} for case in (old, new))
    for digest, path in was.items():
        if digest not in now:
            yield f"{path} changed" if path in now.values() else f"it no longer uses {path}"
    installed = {function.reference for function, _ in old.function_calls() if function.file is None}
    for function in dict.fromkeys(function for _, check in new.all_checks() for function, _ in check.calls):
        if function.file and function.reference in installed:
            yield f"{function.file.path} takes the place of an installed module"


def _checks_at(turn: int | None, old: Case, new: Case) -> Sequence[Check]:
    """The new case's checks for the old case's `turn`, even if that turn has moved or was reworded."""
    if turn is None:
        return new.checks
    text = old.turns[turn].user
    earlier = sum(other.user == text for other in old.turns[:turn])
    same = [other for other in new.turns if other.user == text]
    if earlier < len(same):
        return same[earlier].checks
    return new.turns[turn].checks if len(new.turns) >= len(old.turns) else ()


def _loosened_rubric(old: Rubric, new: Rubric, threshold: float, wording: EditWording) -> Iterator[str]:
    before = {criterion.text: round(criterion.weight, 6) for criterion in old.criteria}
    after = {criterion.text: round(criterion.weight, 6) for criterion in new.criteria}
    for text in before:
        if text not in after:
            yield wording.of_text("the criterion", text, before, after)
        elif at_least(1 - after[text], threshold) and not at_least(1 - before[text], threshold):
            yield f'a trial can now pass without the criterion "{one_line(text, 80)}"'
    if before.keys() == after.keys() and before != after:
        yield "the rubric's weights changed"
    for text in old.critical_failures:
        if text not in new.critical_failures:
            yield wording.of_text("the critical failure", text, old.critical_failures, new.critical_failures)


def _is_narrower(old: Sequence[str] | None, new: Sequence[str] | None) -> bool:
    """Whether a sample path, built from the patterns, matches the old ones and not the new. None matches all."""
    samples = {"x", "x/x.x"}
    for pattern in (*(old or ()), *(new or ())):
        shape = re.sub(r"\[[!^]?(.)[^]]*]", r"\1", pattern.lstrip("!/")).replace("?", "x")
        if not re.search(r"[.*][^/]*$", shape):
            shape = shape.rstrip("/") + "/**"
        samples |= {
            above + shape.replace("**", deep).replace("*", "x") for deep in ("x", "x/x") for above in ("", "x/")
        }
    return any((old is None or matches(old, path)) and not (new is None or matches(new, path)) for path in samples)
