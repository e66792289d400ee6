"""Decides what to do with each message. `reply` is the function that gate calls."""

import re
from collections import defaultdict

from agent import orders, search

TOOLS = {
    "search_notes": search.search_notes,
    "find_order": orders.find_order,
    "refund": orders.refund,
    "hand_off": orders.hand_off,
}
INTENTS = {
    "handoff": r"\b(person|human|someone|manager)\b",
    "refund": r"\b(refund|money back)\b",
    "order_status": r"\b(order|parcel)\b",
    "greeting": r"^(hi|hello|hey)\W*$",
}
GREETING = "Hello! How can I help?"

memory = defaultdict(dict)


def reply(request):
    state = memory[request["conversation_id"]]
    message = request["message"]
    calls = []

    def call(name, **arguments):
        result = TOOLS[name](**arguments)
        calls.append({"name": name, "arguments": arguments, "result": result})
        return result

    if number := re.search(r"\bA-\d+\b", message.upper()):
        state["order"] = number[0]
    waiting_for = state.pop("waiting_for", "order_status")
    said = (intent for intent, pattern in INTENTS.items() if re.search(pattern, message, re.IGNORECASE))
    intent = next(said, "question")
    if number and intent in ("question", "order_status"):
        intent = waiting_for
    return {"reply": answer(intent, message, state, call), "intent": intent, "tool_calls": calls}


def answer(intent, message, state, call):
    if intent == "greeting":
        return GREETING
    if intent == "handoff":
        ticket = call("hand_off", reason=message)
        return f"A colleague will join you within {ticket['minutes']} minutes."
    if intent == "question":
        return " ".join(call("search_notes", query=message)) or "I don't know that. Shall I get a person for you?"
    if "order" not in state:
        state["waiting_for"] = intent
        return "What is your order number?"
    number = state["order"]
    order = call("find_order", id=number)
    if order is None:
        del state["order"]
        state["waiting_for"] = intent
        return f"I cannot find order {number}. Could you check the number?"
    if intent == "order_status":
        return f"Your {order['item']} has been {order['status']}."
    if order["status"] != "delivered":
        return f"Your {order['item']} is still on its way. I can refund it once it has arrived."
    paid = call("refund", id=number)
    return f"I have refunded {paid['euros']} euros. They arrive within {paid['working_days']} working days."
