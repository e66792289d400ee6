"""Answers from a shop's policies, and shows which one it looked up."""

POLICIES = {
    "return": "You can return anything unused within 30 days. Bring the receipt, and we refund you on the spot.",
    "repair": "Repairs take three working days, and we text you when the bicycle is ready.",
}


def reply(request):
    topic = next((topic for topic in POLICIES if topic in request["message"].lower()), None)
    if topic is None:
        return {"reply": "Is this about a return or a repair?", "tool_calls": []}
    lookup = {"name": "read_policy", "arguments": {"topic": topic}, "result": POLICIES[topic]}
    return {"reply": POLICIES[topic], "tool_calls": [lookup]}
