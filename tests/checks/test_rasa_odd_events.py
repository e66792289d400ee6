"""An agent may put anything in an event."""

from hypothesis import given
from hypothesis import strategies as st

from gate.checks.rasa.generative import ResponseIsGrounded
from gate.checks.table import check_class
from gate.core.check import Scope
from gate.core.text import visible
from gate.core.transcript import Exchange, Reply, Transcript
from gate.transcripts.rasa_tracker import Tracker, intent_of
from tests.support.judged_checks import shown_to_judge

TOOL = {"tool_name": "a", "source": "mcp", "mcp_server": "a", "arguments": {"name": "a"}}
MESSAGE = {"utter_name": "a", "text_matches": "a", "buttons": [{"title": "a"}]}
VALUES = {
    "bot": {"text": "a"},
    "utter": {"name": "a"},
    "bot_uttered": MESSAGE,
    "bot_did_not_utter": MESSAGE,
    "flow_started": {"operator": "any", "flow_ids": ["a"]},
    "flow_completed": {"flow_id": "a", "flow_step_id": "a"},
    "pattern_clarification_contains": {"names": ["a"]},
    "action_executed": "a",
    "slot_was_set": [{"name": "a", "value": 1}],
    "slot_was_not_set": [{"name": "a"}],
    "memory_was_cleared": [{"name": "a"}],
    "skill_activated": {"skill_id": "a"},
    "tool_executed": TOOL,
    "tools_within_one_turn": {"calls": [TOOL, TOOL], "allow_extra_calls": False},
}

inner_keys = st.sampled_from(
    ["buttons", "utter_action", "utter_source", "names", "search_results", "commands", "title"]
)
data = st.recursive(
    st.sampled_from([None, 1, "a", "mcp", "pattern_clarification", "\x1b[2J\n"]),
    lambda parts: st.lists(parts, max_size=2) | st.dictionaries(inner_keys, parts, max_size=3),
    max_leaves=4,
)
kinds = "user bot slot action flow_started flow_completed memory_set tool_executed mcp_tool_executed active_loop"
fields = "name key value text data metadata flow_id step_id tool_name source arguments parse_data"
events = st.lists(
    st.fixed_dictionaries(
        {"event": st.sampled_from(kinds.split()) | data}, optional=dict.fromkeys(fields.split(), data)
    ),
    max_size=3,
)


@given(events)
def test_every_check_gives_a_result_that_is_safe_to_print(events):
    transcript = Transcript([Exchange("hi", Reply("", events=events))], events)
    for kind, value in VALUES.items():
        found = check_class(kind)(value).run(Scope(transcript, 0))
        assert found.kind == kind
        assert visible(found.reason + found.actual) == found.reason + found.actual
    assert shown_to_judge(ResponseIsGrounded({"utter_source": "a"}), transcript)
    assert isinstance(intent_of(events), str)
    assert all(isinstance(call.tool.name, str) for call in Tracker().calls(events))
