"""Which steps of its flows a conversation went through, read from its events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gate.core.events import Event, dig
from gate.insights.coverage_sources import FlowStep

_Sign = tuple[str, str, str]  # a flow, a kind of sign and its value
_OPENS = ("flow_started", "flow_resumed")
_CLOSES = ("flow_completed", "flow_cancelled", "flow_interrupted")


class StepFinder:
    """A step was visited if an event has its id, or shows something that no other step of the open flow does."""

    def __init__(self, flows: Mapping[str, Sequence[FlowStep]]) -> None:
        steps: defaultdict[_Sign, set[FlowStep]] = defaultdict(set)
        for flow, its_steps in flows.items():
            for step in its_steps:
                for kind, value in _signs(flow, step):
                    steps[flow, kind, value].add(step)
        self._steps = {sign: found.pop() for sign, found in steps.items() if len(found) == 1}

    def visited(self, events: Iterable[Event]) -> set[tuple[str, FlowStep]]:
        return {(sign[0], self._steps[sign]) for sign in _shown(events) if sign in self._steps}


def _signs(flow: str, step: FlowStep) -> Iterator[tuple[str, str]]:
    subject = step.subjects[0]
    ending = {"action": subject, "set_slots": "set_slots"}.get(step.kind, f"{step.kind}_{subject}")
    for step_id in [step.id] if step.id else [f"{step.index}_{ending}", f"{flow}_{step.index}_{ending}"]:
        yield "id", step_id
    if step.question:
        yield "action", step.question
        yield "action", f"action_ask_{subject}"
    yield from (("slot", slot) for slot in step.fills)
    yield step.kind, subject


def _shown(events: Iterable[Event]) -> Iterator[_Sign]:
    open_flows: list[str] = []
    just_completed = ""
    for event in events:
        kind, flow = event.get("event"), str(event.get("flow_id"))
        current = open_flows[-1] if open_flows else ""
        yield flow, "id", str(event.get("step_id"))
        yield str(dig(event, "metadata", "active_flow")), "id", str(dig(event, "metadata", "step_id"))
        if kind == "action":
            yield current, "action", str(event.get("name"))
        elif kind == "bot":
            yield current, "action", str(dig(event, "metadata", "utter_action"))
        elif kind == "slot" and event.get("value") is not None:
            yield current, "slot", str(event.get("name"))
        elif kind == "user":
            just_completed = ""
        elif flow.startswith("pattern_"):
            continue
        elif kind in _OPENS:
            yield from ((current, "call", flow), (current, "link", flow), (just_completed, "link", flow))
            open_flows = [*(name for name in open_flows if name != flow), flow]
        elif kind in _CLOSES:
            open_flows = [name for name in open_flows if name != flow]
            just_completed = flow if kind == "flow_completed" else ""
