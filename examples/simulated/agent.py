"""Tracks orders. It asks gate for a mock before it runs its tool."""

import re


def find_order(request, order_id):
    answer = request.mock("find_order", {"id": order_id}) if hasattr(request, "mock") else {"mocked": False}
    if answer["mocked"]:
        return answer.get("result")
    return None  # a real agent would ask its order system here


def reply(request):
    message = request["message"]
    if order := re.search(r"\b[A-Z]-\d+", message):
        status = find_order(request, order[0])
        text = f"Order {order[0]} is {status}." if status else f"I am sorry, I cannot find order {order[0]}."
    elif "thank" in message.lower():
        text = "You are welcome."
    else:
        text = "I can look that up. What is your order number?"
    return {"reply": text, "tool_calls": []}
